#!/usr/bin/env bash
# Installs, packs and embeds Lamina outside the repository, and trains with each result. Run tools/test.sh first.
#
#   tests/package/check.sh [OPTION OF `cmake`...]
#
# With the options that tools/test.sh had, ccache supplies the objects of the shared library.

set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.."
source tools/setup/build.sh
require_packages "${build_packages[@]}" git pkg-config dpkg-dev file

root=$PWD
scratch=$(mktemp --directory)
trap 'rm -rf "$scratch"' EXIT
cp -r tests/package "$scratch/consumer"
cp examples/houses.csv "$scratch"
export CMAKE_GENERATOR=Ninja CMAKE_BUILD_PARALLEL_LEVEL=${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}

# expect_of_consumer TEXT COMMAND...: it trains, has every layer, and says TEXT about pictures.
expect_of_consumer() {
    "${@:2}" >said
    diff <("$root/build/portable/tests/consumer" | grep '^layer') <(grep '^layer' said)
    grep -qF -e "$1" said || fail "the consumer said '$(tail -1 said)', not '$1'"
}

# build_consumer FOLDER [CMAKE OPTION...]
build_consumer() {
    cmake -S consumer -B "$1" -DCMAKE_EXPORT_COMPILE_COMMANDS=ON --log-level=WARNING "${@:2}"
    cmake --build "$1"
    if grep '"command".*consumer\.cpp' "$1/compile_commands.json" | grep -E ' -(W|march|f|DEigen)'; then
        fail "Lamina's flags reach the consumer"
    fi
}

check_prefix() {
    local prefix=$scratch/$1 flags
    if grep -rIlF -e "$root" "$prefix"; then fail "those files name the repository"; fi
    "$prefix/bin/lamina" train --data houses.csv --target price --epochs 2 --out "$1.safetensors"
    "$prefix/bin/lamina" evaluate "$1.safetensors" --data houses.csv

    build_consumer "$1-consumer" -DCMAKE_PREFIX_PATH="$prefix"
    expect_of_consumer "wrote a picture" "$1-consumer/consumer"

    PKG_CONFIG_PATH=$(dirname "$(find "$prefix" -name lamina.pc)")
    export PKG_CONFIG_PATH
    read -ra flags < <(pkg-config --libs lamina)
    c++ "$1"-consumer/CMakeFiles/consumer.dir/consumer.cpp.o "${flags[@]}" -o linked
    expect_of_consumer "wrote a picture" env LD_LIBRARY_PATH="$(pkg-config --variable=libdir lamina)" ./linked
}

check_headers() {
    local flags
    if grep -rE '^#include <(cu(da|dnn|blas)|nvrtc|nccl|mpi|omp|oneapi|dnnl|google|onnx|zlib|zip|png|jpeg)' "$1"; then
        fail "public headers include private libraries"
    fi
    read -ra flags < <(pkg-config --cflags lamina)
    find "$1" -name '*.h' -printf '#include <%P>\n' | c++ -std=c++20 -Wall -Wextra -Werror "${flags[@]}" -fsyntax-only -xc++ -
}

check_debian_package() {
    dpkg-deb --field "$1" Depends | tee depends
    grep -q 'libgomp1.*libeigen3-dev\|libeigen3-dev.*libgomp1' depends || fail "the package lacks dependencies"
    apt-get install --simulate --quiet=2 "$1"
    dpkg-deb --extract "$1" debian
    debian/usr/bin/lamina train --data houses.csv --target price --epochs 2 --out debian.safetensors
}

say "Packing the shared library"
configure package "$@" >/dev/null
build package --target lamina_program
cpack --config build/package/CPackConfig.cmake -B "$scratch/packages"

# Holds the working tree, committed or not.
mkdir "$scratch/repository"
git ls-files -z --cached --others --exclude-standard | tar --null --ignore-failed-read -cT - | tar -xC "$scratch/repository"
cd "$scratch"

say "The static library, installed and then moved"
cmake --install "$root/build/portable" --prefix first-place >/dev/null
mv first-place static
check_prefix static
check_headers static/include

say "The shared library, from the tarball and the Debian package"
mkdir shared
tar -xf packages/*.tar.gz -C shared --strip-components=1
check_prefix shared
if command -v dpkg-shlibdeps >/dev/null; then check_debian_package "$scratch"/packages/*.deb; fi

say "The minimal library, through FetchContent"
git -C repository init --quiet --initial-branch=main
git -C repository add --all
git -C repository -c user.name=Lamina -c user.email= -c commit.gpgsign=false commit --quiet --message=Lamina
build_consumer fetched -DREPOSITORY="file://$scratch/repository" -DLAMINA_MINIMAL=ON -DLAMINA_BATCHES=ON \
    -DCMAKE_BUILD_TYPE=Debug -DCMAKE_CXX_FLAGS_DEBUG=-O0
expect_of_consumer "-DLAMINA_PICTURES=ON" fetched/consumer
if grep -E '^(Catch2|RapidCheck|CLI11|PNG|JPEG|LibZip|OneDNN|Protobuf)_' fetched/CMakeCache.txt; then
    fail "the minimal library looks for those"
fi
if grep -m1 '[ <]Eigen::' <(nm --demangle fetched/_deps/lamina-build/library/liblamina.a); then
    fail "the library shares Eigen's symbols with its users"
fi
