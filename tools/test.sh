#!/usr/bin/env bash
# Builds Lamina and runs its tests. Installs what is missing.
#
#   tools/test.sh [OPTION OF `cmake`...]

set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
source tools/setup/build.sh

packages=("${build_packages[@]}" "${test_packages[@]}")
# Numbers must be read and written alike where the decimal mark is a comma.
locale -a | grep -ix 'de_DE.utf-\?8' >/dev/null || packages+=(locales-all)
require_packages "${packages[@]}"

say "Building in build/portable"
configure portable "$@"
build portable

say "Running the tests"
cd build/portable
# Threads that spin while they wait would take the cores from the tests beside them.
OMP_WAIT_POLICY=passive ctest --output-on-failure --no-tests=error --parallel "$(nproc)"
