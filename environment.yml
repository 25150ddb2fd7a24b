# All that Lamina needs to build and test, for machines without apt or without root:
#
#   conda env create -f environment.yml && conda activate lamina
#
# CUDA is optional and not included.
name: lamina
channels:
  - conda-forge
  - nodefaults
dependencies:
  - cxx-compiler
  - cmake>=3.22
  - make
  - ninja
  - ccache
  - eigen
  - nlohmann_json
  - fmt
  - fast_float
  - cli11
  - zlib
  - libzip
  - libpng
  - libjpeg-turbo
  - libprotobuf
  - onnx  # For its schema and its test cases.
  - onednn=*=omp*  # Shares OpenMP's threads with Lamina; other builds bring a pool of their own.
  - openmpi
  - catch2
  - rapidcheck
