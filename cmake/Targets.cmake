# How Lamina's own code is compiled, and how a folder becomes a target.

find_program(LAMINA_CCACHE ccache)
if(LAMINA_CCACHE AND PROJECT_IS_TOP_LEVEL AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
    set(CMAKE_CXX_COMPILER_LAUNCHER ${CMAKE_COMMAND} -E env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} ${LAMINA_CCACHE})
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

add_compile_options(-Wall -Wextra -fno-math-errno -fno-semantic-interposition $<$<BOOL:${LAMINA_WERROR}>:-Werror>)
# A project that embeds Lamina and names no build type would otherwise train many times slower.
add_compile_options("$<$<CONFIG:>:-O3;-DNDEBUG>")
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
    # Inline checks triple the time to compile a large function, so those call their checks instead.
    add_compile_options($<$<CXX_COMPILER_ID:GNU>:--param=asan-instrumentation-with-call-threshold=300>)
endif()

# Makes the current folder the object library lamina_<folder>, whose headers are <lamina/<folder>/...>.
# Each folder has an include root of its own, so it sees the headers of the folders that it USES and no others.
function(lamina_add_folder)
    cmake_parse_arguments(ARG "" "" "USES;LINKS" ${ARGN})
    get_filename_component(folder ${CMAKE_CURRENT_SOURCE_DIR} NAME)
    # Eigen allocates differently for each set of instructions, so a program's own copy must not be linked for ours.
    add_compile_definitions(Eigen=LaminaEigen)
    set(root ${CMAKE_CURRENT_BINARY_DIR}/include)
    file(MAKE_DIRECTORY ${root}/lamina)
    file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${root}/lamina/${folder} SYMBOLIC)

    file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
    lamina_widen(sources)
    add_library(lamina_${folder} OBJECT)
    target_include_directories(lamina_${folder} PUBLIC ${root})
    list(TRANSFORM ARG_USES PREPEND lamina_)
    target_link_libraries(lamina_${folder} PUBLIC ${ARG_USES} PRIVATE OpenMP::OpenMP_CXX ${ARG_LINKS})
    set_property(GLOBAL APPEND PROPERTY LAMINA_OBJECTS lamina_${folder})

    foreach(part IN LISTS LAMINA_PARTS)
        lamina_split_off(${part} lamina_${folder} sources)
    endforeach()
    target_sources(lamina_${folder} PRIVATE ${sources})
endfunction()

# Sources named *_avx512.cpp run only where `host_features` allows, so the linker must never take a shared inline
# function from them. They are therefore always optimised, which inlines those, and their Eigen has a name of its own.
function(lamina_widen source_list)
    set(wide ${${source_list}})
    list(FILTER wide INCLUDE REGEX "_avx512\\.cpp$")
    set(level -O3)
    if(LAMINA_SANITIZE)
        set(level -O1)
    endif()
    if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
        set_property(SOURCE ${wide} APPEND PROPERTY COMPILE_OPTIONS
            ${level} -fno-trapping-math -UEigen -DEigen=WideEigen
            -mavx512f -mavx512bw -mavx512dq -mavx512vl -mavx512bf16 -mprefer-vector-width=512)
    elseif(wide)
        list(REMOVE_ITEM ${source_list} ${wide})
        set(${source_list} ${${source_list}} PARENT_SCOPE)
    endif()
endfunction()

# Takes a part's files out of a folder's list of sources. They become the object library lamina_<folder>_<part>, so
# that the rest compile alike with and without it.
function(lamina_split_off part folder_target source_list)
    lamina_part_files(${part} SOURCES with)
    lamina_part_files(${part} OTHERWISE without)
    set(own "")
    set(stand_ins "")
    set(rest "")
    foreach(source IN LISTS ${source_list})
        if(source IN_LIST without)
            list(APPEND stand_ins ${source})
        elseif(source IN_LIST with)
            list(APPEND own ${source})
        else()
            list(APPEND rest ${source})
        endif()
    endforeach()
    set(${source_list} ${rest} PARENT_SCOPE)

    string(TOLOWER ${folder_target}_${part} target)
    if(stand_ins)
        # Declared even when unused, for clang-tidy.
        add_library(${target}_absent OBJECT EXCLUDE_FROM_ALL ${stand_ins})
        target_link_libraries(${target}_absent PRIVATE ${folder_target} OpenMP::OpenMP_CXX)
        if(NOT LAMINA_HAS_${part})
            set_property(GLOBAL APPEND PROPERTY LAMINA_OBJECTS ${target}_absent)
        endif()
    endif()
    if(own AND LAMINA_HAS_${part})
        add_library(${target} OBJECT ${own})
        target_link_libraries(${target} PRIVATE ${folder_target} OpenMP::OpenMP_CXX ${LAMINA_${part}_LINK})
        set_property(GLOBAL APPEND PROPERTY LAMINA_OBJECTS ${target})
    endif()
endfunction()

# For a folder with little arithmetic, whose sanitized code takes far longer to optimise than to run.
function(lamina_skip_optimizing_when_sanitized)
    if(LAMINA_SANITIZE AND NOT LAMINA_SANITIZE MATCHES fuzzer)
        add_compile_options(-O0)
    endif()
endfunction()

# An executable of this project. Like the library, and unlike users' programs, it is compiled with OpenMP.
function(lamina_add_executable name)
    add_executable(${name} ${ARGN})
    target_link_libraries(${name} PRIVATE lamina OpenMP::OpenMP_CXX)
endfunction()
