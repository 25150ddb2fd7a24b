include(${CMAKE_CURRENT_LIST_DIR}/ImportLibrary.cmake)
lamina_import_library(RapidCheck rapidcheck.h rapidcheck)
