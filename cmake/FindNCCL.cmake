include(${CMAKE_CURRENT_LIST_DIR}/ImportLibrary.cmake)
lamina_import_library(NCCL nccl.h nccl ${CUDAToolkit_INCLUDE_DIRS} ${CUDAToolkit_LIBRARY_DIR})
