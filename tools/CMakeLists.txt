# The program. The library has the target name "lamina", so only the file can.

file(GLOB sources CONFIGURE_DEPENDS lamina/*.cpp)
add_executable(lamina_program ${sources})
target_link_libraries(lamina_program PRIVATE lamina CLI11::CLI11)
set_target_properties(lamina_program PROPERTIES OUTPUT_NAME lamina RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# CLI11 is slow to optimise and runs once.
set_source_files_properties(lamina/main.cpp PROPERTIES
    COMPILE_DEFINITIONS LAMINA_VERSION="${PROJECT_VERSION}" COMPILE_OPTIONS -O0)

# What bench/compare_operators.py runs.
file(GLOB benchmarks CONFIGURE_DEPENDS bench/operators/*.cpp)
foreach(source IN LISTS benchmarks)
    get_filename_component(benchmark ${source} NAME_WE)
    add_executable(${benchmark} ${source})
    target_link_libraries(${benchmark} PRIVATE lamina)
endforeach()

# What bench/compare_tables.py runs.
add_executable(load_table bench/load_table.cpp)
target_link_libraries(load_table PRIVATE lamina)
