# Debian's own configuration file for oneDNN demands OpenCL's headers, which Lamina does not need.
include(${CMAKE_CURRENT_LIST_DIR}/ImportLibrary.cmake)
lamina_import_library(OneDNN oneapi/dnnl/dnnl.hpp dnnl)
