lamina_add_folder(LINKS Eigen3::Eigen nlohmann_json::nlohmann_json fmt::fmt OpenMP::OpenMP_CXX Threads::Threads)

# Lets the compiler compute both sides of a choice, and so vectorise it. No result changes.
set_source_files_properties(formula/host_functions.cpp tensor/strided/host_formula.cpp tensor/strided/host_fold.cpp
    PROPERTIES COMPILE_OPTIONS -fno-trapping-math)
