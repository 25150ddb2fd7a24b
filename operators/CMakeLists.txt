lamina_add_folder(USES framework)

# Eigen's product runs far slower if its vectors stay out of registers, as checks of scope make them.
if(LAMINA_SANITIZE MATCHES address AND CMAKE_CXX_COMPILER_ID STREQUAL GNU)
    set_source_files_properties(linear/eigen_product.cpp PROPERTIES COMPILE_OPTIONS
        "-O2;-fno-sanitize=undefined;-fno-sanitize-address-use-after-scope;--param=asan-instrumentation-with-call-threshold=10000")
endif()
