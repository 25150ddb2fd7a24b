# Finds the libraries, and sets LAMINA_HAS_ONEDNN and LAMINA_HAS_CUDA.

find_package(Eigen3 REQUIRED NO_MODULE)
find_package(nlohmann_json 3.10 REQUIRED)
find_package(fmt REQUIRED)
find_package(FastFloat REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)
find_package(LibZip REQUIRED)
find_package(PNG REQUIRED)
find_package(JPEG REQUIRED)
find_package(CLI11 REQUIRED)

# Finds a package that `setting` (ON, OFF or AUTO) makes required, unwanted or optional.
macro(lamina_find_optional setting)
    if(${setting} STREQUAL "AUTO")
        find_package(${ARGN} QUIET)
    elseif(${setting})
        find_package(${ARGN} REQUIRED)
    endif()
endmacro()

lamina_find_optional(LAMINA_ONEDNN OneDNN)
set(LAMINA_HAS_ONEDNN OFF)
if(OneDNN_FOUND)
    set(LAMINA_HAS_ONEDNN ON)
endif()

lamina_find_optional(LAMINA_CUDA CUDAToolkit 12.8)
set(LAMINA_HAS_CUDA OFF)
if(CUDAToolkit_FOUND)
    lamina_find_optional(LAMINA_CUDA CuDNN)
    if(CuDNN_FOUND)
        set(LAMINA_HAS_CUDA ON)
    endif()
endif()

message(STATUS "Lamina: oneDNN ${LAMINA_HAS_ONEDNN}, CUDA ${LAMINA_HAS_CUDA}")
