# Debian's own configuration file for libzip fails unless its command-line tools are installed too.
include(${CMAKE_CURRENT_LIST_DIR}/ImportLibrary.cmake)
lamina_import_library(LibZip zip.h zip)
