# Links the folders into the one library that programs use.

configure_file(lamina.h include/lamina/lamina.h COPYONLY)
add_library(lamina builtins.cpp)
add_library(Lamina::lamina ALIAS lamina)
set_target_properties(lamina PROPERTIES
    VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
target_compile_features(lamina PUBLIC cxx_std_20)
target_include_directories(lamina PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_BINARY_DIR}/include>)

get_property(objects GLOBAL PROPERTY LAMINA_OBJECTS)
foreach(target IN LISTS objects)
    target_link_libraries(lamina PUBLIC $<BUILD_INTERFACE:${target}>)
endforeach()

foreach(part IN LISTS LAMINA_BUILT_PARTS)
    target_compile_definitions(lamina PRIVATE LAMINA_HAS_${part})
    if(LAMINA_${part}_PUBLIC)
        target_link_libraries(lamina PUBLIC ${LAMINA_${part}_LINK})
    else()
        target_link_libraries(lamina PRIVATE ${LAMINA_${part}_LINK})
    endif()
endforeach()
