# Every library that Lamina uses. Parts.cmake explains the form, and environment.yml names the same for conda.

lamina_part(HEADERS "its public headers" REQUIRED PUBLIC
    FIND "Eigen3 NO_MODULE" "nlohmann_json 3.10" fmt
    LINK Eigen3::Eigen nlohmann_json::nlohmann_json fmt::fmt
    APT libeigen3-dev nlohmann-json3-dev libfmt-dev)

lamina_part(THREADS "threads" REQUIRED
    FIND "OpenMP COMPONENTS CXX" Threads
    LINK OpenMP::OpenMP_CXX Threads::Threads)

lamina_part(GZIP "compressed files and checksums" REQUIRED
    FIND ZLIB
    LINK ZLIB::ZLIB
    APT zlib1g-dev)

lamina_part(NUMBERS "numbers in tables" REQUIRED
    FIND FastFloat
    APT libfast-float-dev)

lamina_part(PICTURES "PNG and JPEG files"
    FIND PNG JPEG
    LINK PNG::PNG JPEG::JPEG
    APT libpng-dev libjpeg-dev
    SOURCES serialization/images/*_decoder.cpp serialization/images/encoders.cpp
    OTHERWISE serialization/images/codecs_absent.cpp)

lamina_part(NPZ "NumPy's .npz files"
    FIND LibZip
    LINK LibZip::LibZip
    APT libzip-dev
    SOURCES serialization/npz.cpp
    OTHERWISE serialization/npz_absent.cpp)

lamina_part(ONNX "ONNX files"
    FIND OnnxSchema
    LINK protobuf::libprotobuf-lite
    APT libonnx-dev libprotobuf-dev protobuf-compiler
    SOURCES serialization/onnx/*.cpp
    OTHERWISE serialization/onnx/absent.cpp)

lamina_part(ONEDNN "oneDNN's kernels for the CPU"
    FIND OneDNN
    LINK OneDNN::OneDNN
    APT libdnnl-dev
    SOURCES cpu/onednn/*.cpp)

# Its libraries are loaded when they are needed: see LoadOnDemand.cmake.
lamina_part(CUDA "NVIDIA GPUs"
    FIND "CUDAToolkit 12.8" CuDNN
    LINK ${CMAKE_DL_LIBS})

# So are these two.
lamina_part(MPI "training under mpirun"
    FIND MpiLibrary
    APT libopenmpi-dev
    SUGGESTS openmpi-bin)

lamina_part(NCCL "training on several GPUs"
    NEEDS CUDA
    FIND NCCL
    SOURCES cuda/nccl/*.cpp)

lamina_part(PROGRAM "the lamina program"
    FIND CLI11
    APT libcli11-dev)
