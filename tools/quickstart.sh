#!/usr/bin/env bash
# Builds Lamina, trains a convolutional network on Fashion-MNIST and evaluates it. Installs what is missing.
#
#   tools/quickstart.sh [OPTION OF `lamina train`...]
#
# Paths are relative to the repository's root. FASHION_MNIST names the data's folder, if it is not Debian's.

set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
source tools/setup/build.sh

data=${FASHION_MNIST:-/usr/share/datasets/fashion-mnist}
training_images=$data/train-images-idx3-ubyte.gz
test_images=$data/t10k-images-idx3-ubyte.gz

epochs=6
model=fashion.safetensors
options=()
while (($#)); do
    case $1 in
        --epochs) epochs=${2:?--epochs needs a number} && shift ;;
        --epochs=*) epochs=${1#*=} ;;
        --out) model=${2:?--out needs a file} && shift ;;
        --out=*) model=${1#*=} ;;
        *) options+=("$1") ;;
    esac
    shift
done

packages=("${build_packages[@]}")
[[ -n ${FASHION_MNIST:-} ]] || packages+=(dataset-fashion-mnist)
require_packages "${packages[@]}"
[[ -f $training_images && -f $test_images ]] ||
    fail "Fashion-MNIST is not in $data. Download its four .gz files from" \
        "https://github.com/zalandoresearch/fashion-mnist and set FASHION_MNIST to their folder"

say "Building build/release/lamina"
configure release
build release --target lamina_program

say "Training $model"
build/release/lamina train models/cnn-mnist.json --data "$training_images" --epochs "$epochs" --out "$model" \
    "${options[@]}"

say "Evaluating it on the test images"
build/release/lamina evaluate "$model" --data "$test_images"
