#pragma once

#include <lamina/cuda/device/pack.cuh>

/// Exchanges runs of `length` words that start `pitch` apart. Users' tensors may be too large for 32-bit indices.
template <int bytes, class W = typename Word<bytes>::Type>
__global__ void swap_runs(W* a, W* b, long long length, long long pitch, long long words) {
    const long long index = static_cast<long long>(blockIdx.x) * block_size + threadIdx.x;
    if (index >= words) return;

    const long long at = index / length * pitch + index % length;
    const W from_a = a[at];
    const W from_b = b[at];
    a[at] = from_b;
    b[at] = from_a;
}
