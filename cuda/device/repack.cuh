#pragma once

// Copies of a tensor [outer, taps, inner] in a form that the copy engine and the tensor cores take. What lies between
// the end of a row and its pitch is never read.

#include <lamina/cuda/device/cell.cuh>

/// With rows of `cells`. Those of the source have `columns`, which is a multiple of `lanes`.
template <class T, int lanes>
__global__ void widen_rows(const T* source, T* result, unsigned rows, unsigned columns, unsigned cells) {
    wait_for_earlier_steps();
    const unsigned row = thread_index() / cells;
    const unsigned column = thread_index() % cells * cell_lanes<T>;
    const Run<lanes> run{row * columns + column, static_cast<int>(columns - column)};
    if (row < rows) store(result, thread_index(), run.template read<cell_lanes<T>>(source));
}

/// As [inner, taps, outer]. A block moves a square of 32 by 32 values.
template <class T>
__global__ void swap_ends(const T* source, T* result, unsigned outer, unsigned taps, unsigned inner, unsigned pitch) {
    wait_for_earlier_steps();
    __shared__ T square[32][33];
    const unsigned squares_across = (inner + 31) / 32;
    const unsigned i = blockIdx.x % squares_across * 32;
    const unsigned o = blockIdx.x / squares_across * 32;
    for (unsigned y = threadIdx.y; y < 32; y += blockDim.y)
        if (o + y < outer && i + threadIdx.x < inner)
            square[y][threadIdx.x] = source[((o + y) * taps + blockIdx.y) * inner + i + threadIdx.x];
    __syncthreads();
    for (unsigned y = threadIdx.y; y < 32; y += blockDim.y)
        if (i + y < inner && o + threadIdx.x < outer)
            result[((i + y) * taps + blockIdx.y) * pitch + o + threadIdx.x] = square[threadIdx.x][y];
}
