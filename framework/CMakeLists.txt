lamina_add_folder(LINKS Threads::Threads)
target_link_libraries(lamina_framework PUBLIC ${LAMINA_HEADERS_LINK})

# Lets the compiler compute both sides of a choice, and so vectorise it. No result changes.
set_source_files_properties(formula/host_machine.cpp tensor/strided/host_formula.cpp tensor/strided/host_fold.cpp
    PROPERTIES COMPILE_OPTIONS -fno-trapping-math)
