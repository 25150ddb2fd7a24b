# Links the folders into the one library that programs use.

configure_file(lamina.h include/lamina/lamina.h COPYONLY)
add_library(lamina builtins.cpp)
add_library(Lamina::lamina ALIAS lamina)
target_compile_features(lamina PUBLIC cxx_std_20)
target_include_directories(lamina PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_BINARY_DIR}/include>)
target_compile_definitions(lamina PRIVATE
    $<$<BOOL:${LAMINA_HAS_ONEDNN}>:LAMINA_HAS_ONEDNN> $<$<BOOL:${LAMINA_HAS_CUDA}>:LAMINA_HAS_CUDA>)

get_property(folders GLOBAL PROPERTY LAMINA_FOLDERS)
foreach(folder IN LISTS folders)
    target_link_libraries(lamina PUBLIC $<BUILD_INTERFACE:lamina_${folder}>)
endforeach()
