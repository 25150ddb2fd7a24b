# The program. The library has the target name "lamina", so only the file can.

lamina_skip_optimizing_when_sanitized()
file(GLOB sources CONFIGURE_DEPENDS lamina/*.cpp)
lamina_add_executable(lamina_program ${sources})
target_link_libraries(lamina_program PRIVATE CLI11::CLI11)
set_target_properties(lamina_program PROPERTIES OUTPUT_NAME lamina RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# CLI11 is slow to optimise and runs once.
set_source_files_properties(lamina/main.cpp PROPERTIES
    COMPILE_DEFINITIONS LAMINA_VERSION="${PROJECT_VERSION}" COMPILE_OPTIONS -O0)

# What bench/compare_operators.py runs.
file(GLOB sources CONFIGURE_DEPENDS bench/operators/*.cpp)
lamina_add_executable(time_operators ${sources})
if(LAMINA_HAS_CUDA)
    target_sources(time_operators PRIVATE bench/operators/cudnn/pooling.cpp)
    target_link_libraries(time_operators PRIVATE CUDA::cudart CuDNN::CuDNN)
    target_compile_definitions(time_operators PRIVATE LAMINA_HAS_CUDA)
endif()

# What bench/compare_tables.py runs.
lamina_add_executable(load_table bench/load_table.cpp)
