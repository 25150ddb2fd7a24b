#pragma once

// Copies of a tensor [outer, taps, inner] in a form that the copy engine and the tensor cores take.

#include <lamina/cuda/device/cell.cuh>

/// With `result_rows` of `cells`, filled up with zeros. The source's `columns` are a multiple of `lanes`.
template <class T, int lanes>
__global__ void widen_rows(const T* source, T* result, unsigned rows, unsigned columns, unsigned result_rows,
                           unsigned cells) {
    wait_for_earlier_steps();
    const unsigned row = thread_index() / cells;
    const unsigned column = thread_index() % cells * cell_lanes<T>;
    const Run<lanes> run{row * columns + column, row < rows ? static_cast<int>(columns - column) : 0};
    if (row < result_rows) store(result, thread_index(), run.template read<cell_lanes<T>>(source));
}

/// The reverse, for the first `size` elements.
template <class T>
__global__ void trim(const T* source, T* result, unsigned size, unsigned columns, unsigned pitch) {
    wait_for_earlier_steps();
    const unsigned i = thread_index();
    if (i < size) result[i] = source[i / columns * pitch + i % columns];
}

/// As [inner, taps, outer], leaving the rest of each `pitch` as it is. A block moves a square of 32 by 32 values.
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
