# Run when installing: copies the public headers, which are these and all that they include.
cmake_policy(VERSION 3.22)
include(${PROJECT_SOURCE_DIR}/cmake/Headers.cmake)

set(headers
    library/lamina.h
    # For users' own operators, losses and kernels.
    framework/core/fail.h
    framework/core/parallel.h
    framework/core/random.h
    framework/kernel/counters.h
    framework/kernel/kernel.h
    framework/objective/loss.h
    framework/objective/update.h
    framework/operator/pointwise_operator.h
    framework/tensor/eigen_maps.h
    framework/workspace/sequence_cache.h
    operators/elementwise/loop_op.h
    operators/losses/pointwise_loss_op.h
    operators/rearrangement/index_map_op.h)
list(TRANSFORM headers PREPEND ${PROJECT_SOURCE_DIR}/)
lamina_included_headers("${headers}" included)

cmake_path(ABSOLUTE_PATH LAMINA_INCLUDEDIR BASE_DIRECTORY "${CMAKE_INSTALL_PREFIX}/" OUTPUT_VARIABLE root)
list(APPEND headers ${included})
list(REMOVE_DUPLICATES headers)
foreach(header IN LISTS headers)
    cmake_path(GET header PARENT_PATH folder)
    cmake_path(RELATIVE_PATH folder BASE_DIRECTORY ${PROJECT_SOURCE_DIR})
    string(REGEX REPLACE "^library$" "" folder ${folder})
    file(INSTALL ${header} DESTINATION ${root}/lamina/${folder})
endforeach()
