# lamina_part(NAME "what it gives" [REQUIRED] [PUBLIC] [NEEDS part...] [FIND "package arguments"...] [LINK target...]
#             [APT package...] [SUGGESTS package...] [SOURCES glob...] [OTHERWISE file...])
#
# Declares a part of Lamina with the libraries that it takes. The build, the installed CMake and pkg-config files, the
# Debian package and the set-up scripts all follow from this. Sets LAMINA_HAS_<NAME>.
#
#   REQUIRED   Without it there is an option LAMINA_<NAME>: ON, OFF, or AUTO to build the part if all is found.
#   PUBLIC     The public headers include the libraries' headers.
#   NEEDS      Parts without which this one is left out.
#   FIND       The arguments of each find_package.
#   LINK       What a program must link because of the part.
#   APT        Debian's development packages, on one line of their own, which tools/setup/build.sh reads.
#   SUGGESTS   Debian's packages for a library that is not linked, but loaded when it is needed.
#   SOURCES    Compiled only with the part, and alone in seeing its libraries' headers. Relative to the root.
#   OTHERWISE  Compiled only without it: the same functions, which throw an error that names the option.
#
# A macro, so that the variables of find_package reach the folders.
macro(lamina_part name purpose)
    cmake_parse_arguments(LAMINA_${name} "REQUIRED;PUBLIC" "" "NEEDS;FIND;LINK;APT;SUGGESTS;SOURCES;OTHERWISE"
                          ${ARGN})
    lamina_choose_part(${name} "${purpose}" lamina_choice)

    set(LAMINA_HAS_${name} OFF)
    if(lamina_choice)
        set(LAMINA_HAS_${name} ON)
    endif()
    foreach(lamina_search IN LISTS LAMINA_${name}_FIND)
        separate_arguments(lamina_search)
        list(GET lamina_search 0 lamina_package)
        if(LAMINA_HAS_${name})
            find_package(${lamina_search} QUIET)
            if(NOT ${lamina_package}_FOUND)
                set(LAMINA_HAS_${name} OFF)
                if(NOT lamina_choice STREQUAL "AUTO")
                    find_package(${lamina_search})  # Again, to say what it looked for.
                    lamina_refuse_part(${name} "${purpose}" ${lamina_package})
                endif()
            endif()
        endif()
    endforeach()

    list(APPEND LAMINA_PARTS ${name})
    if(LAMINA_HAS_${name})
        list(APPEND LAMINA_BUILT_PARTS ${name})
    endif()
    if(NOT LAMINA_${name}_REQUIRED)
        message(STATUS "Lamina: ${name} is ${LAMINA_HAS_${name}} (${purpose})")
    endif()
endmacro()

# Sets `result` to ON, OFF or AUTO.
function(lamina_choose_part name purpose result)
    set(choice ON)
    if(NOT LAMINA_${name}_REQUIRED)
        set(LAMINA_${name} AUTO CACHE STRING "${purpose}: ON, OFF, or AUTO to build it if its libraries are found")
        set(choice ${LAMINA_${name}})
    endif()
    if(LAMINA_MINIMAL AND choice STREQUAL "AUTO")
        set(choice OFF)
    endif()
    foreach(other IN LISTS LAMINA_${name}_NEEDS)
        if(NOT LAMINA_HAS_${other})
            if(choice AND NOT choice STREQUAL "AUTO")
                message(FATAL_ERROR "LAMINA_${name} needs LAMINA_${other}, which is off.")
            endif()
            set(choice OFF)
        endif()
    endforeach()
    set(${result} ${choice} PARENT_SCOPE)
endfunction()

function(lamina_refuse_part name purpose package)
    set(text "Lamina needs ${package} for ${purpose}, and did not find it.")
    if(LAMINA_${name}_APT)
        list(JOIN LAMINA_${name}_APT " " packages)
        string(APPEND text " On Debian and Ubuntu, install ${packages}.")
    endif()
    if(NOT LAMINA_${name}_REQUIRED)
        string(APPEND text " -DLAMINA_${name}=OFF builds without it.")
    endif()
    message(FATAL_ERROR "${text}")
endfunction()

# Sets `result` to the files that the SOURCES or OTHERWISE of a part name.
function(lamina_part_files name kind result)
    set(files "")
    foreach(glob IN LISTS LAMINA_${name}_${kind})
        file(GLOB_RECURSE matches CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${glob})
        list(APPEND files ${matches})
    endforeach()
    set(${result} ${files} PARENT_SCOPE)
endfunction()
