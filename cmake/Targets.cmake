# How Lamina's own code is compiled, and how a folder becomes a target.

find_program(LAMINA_CCACHE ccache)
if(LAMINA_CCACHE AND PROJECT_IS_TOP_LEVEL AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
    set(CMAKE_CXX_COMPILER_LAUNCHER ${CMAKE_COMMAND} -E env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} ${LAMINA_CCACHE})
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

add_compile_options(-Wall -Wextra -fno-math-errno -fno-semantic-interposition $<$<BOOL:${LAMINA_WERROR}>:-Werror>)
if(LAMINA_NATIVE)
    add_compile_options(-march=native)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
    add_compile_options(-march=x86-64-v3)
endif()
if(LAMINA_SANITIZE)
    add_compile_options(-fsanitize=${LAMINA_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
    add_link_options(-fsanitize=${LAMINA_SANITIZE})
endif()
if(LAMINA_SANITIZE MATCHES address AND LAMINA_SANITIZE MATCHES undefined)
    # These double the time to compile, and AddressSanitizer reports the accesses that they would.
    add_compile_options(-fno-sanitize=null,object-size,pointer-overflow,vptr)
endif()

# Makes the current folder the object library lamina_<folder>, whose headers are <lamina/<folder>/...>.
# Each folder has an include root of its own, so it sees the headers of the folders that it USES and no others.
function(lamina_add_folder)
    cmake_parse_arguments(ARG "" "" "USES;LINKS" ${ARGN})
    get_filename_component(folder ${CMAKE_CURRENT_SOURCE_DIR} NAME)
    set(root ${CMAKE_CURRENT_BINARY_DIR}/include)
    file(MAKE_DIRECTORY ${root}/lamina)
    file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${root}/lamina/${folder} SYMBOLIC)

    file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
    add_library(lamina_${folder} OBJECT ${sources})
    target_include_directories(lamina_${folder} PUBLIC ${root})
    list(TRANSFORM ARG_USES PREPEND lamina_)
    target_link_libraries(lamina_${folder} PUBLIC ${ARG_USES} ${ARG_LINKS})
    set_property(GLOBAL APPEND PROPERTY LAMINA_FOLDERS ${folder})
endfunction()
