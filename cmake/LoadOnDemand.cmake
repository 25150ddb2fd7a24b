# For a library that is not linked but loaded when it is needed: see framework/core/shared_library.h.
# Defines `macro` in one source file as the path of `library` under its versioned name, such as .../libcudart.so.13.
function(lamina_load_on_demand source macro library)
    file(REAL_PATH ${library} path)
    string(REGEX REPLACE "(\\.so\\.[0-9]+)[.0-9]*$" "\\1" path ${path})
    set_property(SOURCE ${source} APPEND PROPERTY COMPILE_DEFINITIONS ${macro}="${path}")
endfunction()
