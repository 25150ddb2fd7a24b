#pragma once

// A block has one sample and a warp's width of its channels. Its warps take the steps in turn.

#include <lamina/cuda/device/pack.cuh>
#include <lamina/operators/recurrent/sequence_pool_map.h>

struct PooledPlace {
    static constexpr int width = 32;
    static constexpr int warps = block_size / width;

    PooledPlace(const int* lengths, unsigned steps, unsigned channels) {
        const unsigned slabs = (channels - 1) / width + 1;
        const unsigned sample = blockIdx.x / slabs;
        channel = blockIdx.x % slabs * width + threadIdx.x % width;
        pooled = sample * channels + channel;
        first = sample * steps * channels + channel;
        length = min(max(lengths[sample], 0), static_cast<int>(steps));
    }

    unsigned channel;
    unsigned pooled;
    unsigned first;
    int length;
};

template <class T, bool is_max>
__global__ void __launch_bounds__(block_size)
    sequence_pool_forward(const T* x, const int* lengths, T* y, int* winners, unsigned steps, unsigned channels) {
    const PooledPlace place(lengths, steps, channels);
    lamina::SequencePool<float, is_max> pool;
#pragma unroll 4
    for (int step = threadIdx.x / place.width; step < place.length && place.channel < channels; step += place.warps)
        pool.add({static_cast<float>(x[place.first + step * channels]), step});

    __shared__ float values[block_size];
    __shared__ int best_steps[block_size];
    values[threadIdx.x] = pool.value;
    best_steps[threadIdx.x] = pool.winner;
    __syncthreads();
    if (threadIdx.x >= place.width || place.channel >= channels) return;
    for (unsigned i = threadIdx.x + place.width; i < block_size; i += place.width) pool.add({values[i], best_steps[i]});
    y[place.pooled] = static_cast<T>(pool.result(place.length));
    winners[place.pooled] = pool.winner;
}

template <class T, bool is_max>
__global__ void __launch_bounds__(block_size)
    sequence_pool_backward(const T* dy, const int* lengths, const int* winners, T* dx, unsigned steps,
                           unsigned channels) {
    const PooledPlace place(lengths, steps, channels);
    if (place.channel >= channels) return;
    const auto delta = static_cast<float>(dy[place.pooled]);
    const int winner = winners[place.pooled];
    for (int step = threadIdx.x / place.width; step < steps; step += place.warps)
        dx[place.first + step * channels] =
            static_cast<T>(lamina::SequencePool<float, is_max>::delta_at(step, delta, place.length, winner));
}
