# cudnn_graph.h came with cuDNN 9, so an older one is not found.
include(${CMAKE_CURRENT_LIST_DIR}/ImportLibrary.cmake)
lamina_import_library(CuDNN cudnn_graph.h cudnn ${CUDAToolkit_INCLUDE_DIRS} ${CUDAToolkit_LIBRARY_DIR})
