include(FindPackageHandleStandardArgs)

# The body of a find module for a library with one header and one file. Defines <package>::<package>.
macro(lamina_import_library package header library)
    find_path(${package}_INCLUDE_DIR ${header} HINTS ${ARGN})
    find_library(${package}_LIBRARY ${library} HINTS ${ARGN})
    find_package_handle_standard_args(${package} REQUIRED_VARS ${package}_LIBRARY ${package}_INCLUDE_DIR)
    if(${package}_FOUND AND NOT TARGET ${package}::${package})
        add_library(${package}::${package} UNKNOWN IMPORTED)
        set_target_properties(${package}::${package} PROPERTIES
            IMPORTED_LOCATION ${${package}_LIBRARY}
            INTERFACE_INCLUDE_DIRECTORIES ${${package}_INCLUDE_DIR})
    endif()
endmacro()
