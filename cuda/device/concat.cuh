#pragma once

#include <lamina/cuda/device/pack.cuh>

/// Copies between a matrix and some columns of a wider one. Sizes count packs.
template <class T, int lanes, bool joins>
__global__ void copy_columns(T* part, T* whole, unsigned part_width, unsigned whole_width, unsigned first_column,
                             unsigned packs) {
    const unsigned index = thread_index();
    if (index >= packs) return;

    const unsigned in_whole = index / part_width * whole_width + first_column + index % part_width;
    if constexpr (joins)
        store(whole, in_whole, load<lanes>(part, index));
    else
        store(part, index, load<lanes>(whole, in_whole));
}
