lamina_add_folder(USES operators)

include(LoadOnDemand)
target_include_directories(lamina_cuda SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS} ${CuDNN_INCLUDE_DIR})
lamina_load_on_demand(runtime/imports.cpp LAMINA_CUDART ${CUDA_cudart_LIBRARY})
lamina_load_on_demand(runtime/imports.cpp LAMINA_NVRTC ${CUDA_nvrtc_LIBRARY})
lamina_load_on_demand(runtime/imports.cpp LAMINA_CUBLASLT ${CUDA_cublasLt_LIBRARY})
lamina_load_on_demand(runtime/imports.cpp LAMINA_CUDNN ${CuDNN_LIBRARY})
if(LAMINA_HAS_NCCL)
    target_include_directories(lamina_cuda_nccl SYSTEM PRIVATE
        ${CUDAToolkit_INCLUDE_DIRS} ${CuDNN_INCLUDE_DIR} ${NCCL_INCLUDE_DIR})
    lamina_load_on_demand(nccl/nccl_collective.cpp LAMINA_NCCL ${NCCL_LIBRARY})
endif()

# Kernels are compiled at run time, for the shapes and the GPU at hand, so the library carries their source.
file(GLOB device_headers CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} device/*.cuh)
file(GLOB_RECURSE index_arithmetic CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}
     ../framework/*_axis.h ../framework/*_map.h ../operators/*_axis.h ../operators/*_map.h)
list(APPEND device_headers framework/core/random.h ${index_arithmetic})
set(embedded "")
foreach(header IN LISTS device_headers)
    file(READ ${PROJECT_SOURCE_DIR}/${header} text)
    string(APPEND embedded "{\"lamina/${header}\", R\"source(${text})source\"},\n")
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${header})
endforeach()
file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/device_headers.new "${embedded}")
file(COPY_FILE ${CMAKE_CURRENT_BINARY_DIR}/device_headers.new ${CMAKE_CURRENT_BINARY_DIR}/device_headers.inc
     ONLY_IF_DIFFERENT)
target_include_directories(lamina_cuda PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
