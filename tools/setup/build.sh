# shellcheck shell=bash
# Sourced from the repository's root: what building Lamina takes.

source tools/setup/packages.sh

mapfile -t library_packages < <(sed -n 's/^ *APT \([^)]*\).*/\1/p' cmake/Dependencies.cmake | tr -s ' ' '\n')

# shellcheck disable=SC2034  # The scripts that source this file read it.
build_packages=(g++ cmake make ninja-build ccache "${library_packages[@]}")

# shellcheck disable=SC2034
test_packages=("libcatch2-dev|catch2" librapidcheck-dev libonnx-testdata openmpi-bin)

# configure PRESET [CMAKE OPTION...]
configure() {
    # Unlike -G, the variable yields to the generator of an existing build folder, and later runs need not repeat it.
    CMAKE_GENERATOR=${CMAKE_GENERATOR:-Ninja} cmake --preset "$@"
}

# build PRESET [CMAKE OPTION...]
build() {
    cmake --build --preset "$@" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}"
}
