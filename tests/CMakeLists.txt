# Each folder is one test program. Its cases tagged [device] run again on the GPU, or are reported as skipped.
# Those also tagged [gpu] make sense nowhere else.

foreach(part PICTURES NPZ PROGRAM)
    if(NOT LAMINA_HAS_${part})
        message(FATAL_ERROR "The tests need LAMINA_${part}, which is off. -DLAMINA_TESTS=OFF leaves them out.")
    endif()
endforeach()

find_package(Catch2 REQUIRED)
find_package(RapidCheck REQUIRED)

file(GLOB support CONFIGURE_DEPENDS support/*.cpp)
add_library(lamina_test_support OBJECT ${support})
target_include_directories(lamina_test_support PUBLIC .)
target_link_libraries(lamina_test_support PUBLIC lamina Catch2::Catch2 RapidCheck::RapidCheck
    OpenMP::OpenMP_CXX ZLIB::ZLIB ${LAMINA_PICTURES_LINK} ${LAMINA_NPZ_LINK})

set(folders framework operators threads ranks serialization fuzz tools)
if(LAMINA_HAS_ONNX)
    list(APPEND folders onnx)
endif()
if(LAMINA_HAS_CUDA)
    list(APPEND folders cuda)
endif()

add_custom_target(all_tests)
foreach(folder IN LISTS folders)
    file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
    if(NOT sources)
        continue()
    endif()
    add_executable(test_${folder} ${sources})
    target_link_libraries(test_${folder} PRIVATE lamina_test_support)
    add_dependencies(all_tests test_${folder})
    add_test(NAME ${folder}.cpu COMMAND test_${folder} ~[gpu] WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
    add_test(NAME ${folder}.cuda COMMAND test_${folder} --device cuda [device] WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
    set_tests_properties(${folder}.cuda PROPERTIES SKIP_RETURN_CODE 77)
endforeach()

# A processor with AVX-512 would otherwise never run the narrower kernels.
add_test(NAME operators.avx2 COMMAND test_operators "CPU *" WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
set_tests_properties(operators.avx2 PROPERTIES ENVIRONMENT LAMINA_CPU=avx2)

# The 2 ranks are each told that they have a machine to themselves, so their sums overlap the backward pass.
if(LAMINA_HAS_MPI)
    set(mpirun ${CMAKE_CURRENT_SOURCE_DIR}/mpirun.sh ${MPIEXEC_EXECUTABLE})
    add_test(NAME ranks.two COMMAND ${mpirun} -n 2 env OMPI_COMM_WORLD_LOCAL_SIZE=1 $<TARGET_FILE:test_ranks>)
    add_test(NAME ranks.three COMMAND ${mpirun} -n 3 $<TARGET_FILE:test_ranks>)
    set_tests_properties(ranks.two ranks.three PROPERTIES TIMEOUT 300 ENVIRONMENT OMP_NUM_THREADS=1)
    list(JOIN mpirun " " command)
    set_source_files_properties(tools/mpirun.cpp PROPERTIES COMPILE_DEFINITIONS LAMINA_MPIRUN="${command}")
else()
    set_source_files_properties(tools/mpirun.cpp PROPERTIES HEADER_FILE_ONLY ON)
endif()
if(NOT LAMINA_HAS_NCCL)
    set_source_files_properties(cuda/nccl.cpp PROPERTIES HEADER_FILE_ONLY ON)
    set_tests_properties(ranks.cuda PROPERTIES DISABLED ON)
endif()

# Compiling the tests takes longer than running them.
target_compile_options(lamina_test_support PUBLIC -O0)
if(LAMINA_SANITIZE)
    target_compile_options(lamina_test_support PUBLIC -fno-sanitize=undefined)
endif()

if(LAMINA_HAS_ONNX)
    target_sources(test_operators PRIVATE operators/onnx/every_layer.cpp)

    get_filename_component(onnx_folder ${OnnxSchema_FILE} DIRECTORY)
    find_path(LAMINA_ONNX_CASES node/test_relu/model.onnx
        HINTS ${onnx_folder}/backend/test/data PATHS /usr/share/libonnx-testdata/data)
    set_source_files_properties(onnx/conformance.cpp PROPERTIES
        COMPILE_DEFINITIONS LAMINA_ONNX_CASES="${LAMINA_ONNX_CASES}")
    set_source_files_properties(fuzz/replay.cpp PROPERTIES COMPILE_DEFINITIONS LAMINA_HAS_ONNX)
endif()

target_compile_definitions(test_tools PRIVATE LAMINA_PROGRAM="$<TARGET_FILE:lamina_program>")
add_dependencies(test_tools lamina_program)

foreach(page text tables images language-models reports)
    add_test(NAME tutorial.${page} COMMAND tests/tutorial.sh ${PROJECT_BINARY_DIR} docs/${page}.md
             WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
endforeach()

# What the consumers of package/check.sh must agree with.
add_executable(consumer package/consumer.cpp)
target_link_libraries(consumer PRIVATE lamina)
target_compile_options(consumer PRIVATE -O0)

if(LAMINA_SANITIZE MATCHES fuzzer)
    add_executable(fuzz_parser fuzz/libfuzzer/entry.cpp fuzz/parsers.cpp)
    target_include_directories(fuzz_parser PRIVATE .)
    target_link_libraries(fuzz_parser PRIVATE lamina ZLIB::ZLIB -fsanitize=fuzzer)
endif()

if(LAMINA_HAS_CUDA)
    target_link_libraries(test_cuda PRIVATE CUDA::cudart CuDNN::CuDNN ${CMAKE_DL_LIBS})
    set_target_properties(test_cuda PROPERTIES ENABLE_EXPORTS ON)  # Two of its functions stand in front of cuDNN's.
endif()
