#!/usr/bin/env bash
# Fuzzes Lamina's parsers with libFuzzer, under AddressSanitizer and UBSan.
#
#   tools/fuzz.sh [SECONDS_EACH [PARSER...]]
#
# CXX names Clang 16 or later, with its OpenMP: on Debian 12, clang-19, libclang-rt-19-dev and libomp-19-dev.
# An input that breaks a parser is written to tests/fuzz/corpus/PARSER, where the tests replay it.

set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
source tools/setup/build.sh

seconds=${1:-60}
parsers=("${@:2}")
((${#parsers[@]})) || mapfile -t parsers < <(ls tests/fuzz/corpus)

require_packages "${build_packages[@]}" "${test_packages[@]}"
CXX=${CXX:-clang++} configure fuzz
build fuzz --target fuzz_parser

# A description may rightly ask for gigabytes of weights. Lamina is then told that there is no room.
export ASAN_OPTIONS=allocator_may_return_null=1:max_allocation_size_mb=256
export TMPDIR=/dev/shm # Some parsers take a file, and a disk would set the pace.
for parser in "${parsers[@]}"; do
    say "Fuzzing: $parser"
    longest=2048
    [[ $parser != onnx ]] || longest=10240
    mkdir -p "build/fuzz/corpus/$parser"
    LAMINA_PARSER=$parser build/fuzz/tests/fuzz_parser -max_total_time="$seconds" -max_len="$longest" -len_control=0 -timeout=10 \
        -malloc_limit_mb=1000000 -dict=tests/fuzz/words.dict -artifact_prefix="tests/fuzz/corpus/$parser/" \
        "build/fuzz/corpus/$parser" "tests/fuzz/corpus/$parser"
done
