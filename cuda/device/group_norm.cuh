#pragma once

// Each direction takes three steps: sums for each channel over chunks of a sample's rows, totals for each group, and a
// pass over the elements. `Norm` has the type `T` and the sizes.

#include <lamina/cuda/device/softmax.cuh>

/// A thread's part of a chunk: one pack of channels, in every `Norm::height`th row.
template <class Norm>
struct Chunk {
    static constexpr int lanes = Norm::lanes;
    static constexpr unsigned packs = Norm::channels / lanes;
    using Values = Pack<typename Norm::T, lanes>;
    using Floats = Pack<float, lanes>;

    /// The second pass over a tensor goes backwards, to start with what the first left in the cache.
    explicit Chunk(bool backwards = false) : number(backwards ? gridDim.x - 1 - blockIdx.x : blockIdx.x) {}

    static unsigned rows_of(unsigned chunk) {
        return min(Norm::chunk_rows, Norm::rows - chunk % Norm::chunks * Norm::chunk_rows);
    }

    unsigned sample() const { return number / Norm::chunks; }
    unsigned index_of(unsigned row) const {
        return (sample() * Norm::rows + number % Norm::chunks * Norm::chunk_rows + row) * packs + pack;
    }

    Floats parameter(const float* values) const { return load<lanes>(values, pack); }
    Floats statistic(const float* values) const { return load<lanes>(values, sample() * packs + pack); }

    /// Calls `action(index, values of a, values of b)`, with several rows' loads in flight.
    template <class Action>
    void for_each_row(const typename Norm::T* a, const typename Norm::T* b, const Action& action) const {
        constexpr int batch = 4;
        const unsigned rows = is_spare ? 0 : rows_of(number);
        for (unsigned first = threadIdx.y; first < rows; first += batch * Norm::height) {
            Values of_a[batch];
            Values of_b[batch];
            unrolled<batch>([&](int k) {
                const unsigned index = index_of(min(first + k * Norm::height, rows - 1));
                of_a[k] = load<lanes>(a, index);
                of_b[k] = load<lanes>(b, index);
            });
            unrolled<batch>([&](int k) {
                if (const unsigned row = first + k * Norm::height; row < rows) action(index_of(row), of_a[k], of_b[k]);
            });
        }
    }

    /// Adds up the block's `sums` for each channel, and calls `action(channel, total)`.
    template <class Action>
    void add_up(const float2 (&sums)[lanes], const Action& action) const {
        constexpr int columns = Norm::width * lanes;
        __shared__ float2 all[Norm::height][columns];
        unrolled<lanes>([&](int lane) { all[threadIdx.y][threadIdx.x * lanes + lane] = sums[lane]; });
        __syncthreads();
        for (int column = threadIdx.y * Norm::width + threadIdx.x; column < columns;
             column += Norm::width * Norm::height) {
            float2 total = {};
            for (int y = 0; y < Norm::height; ++y) total = {total.x + all[y][column].x, total.y + all[y][column].y};
            if (const unsigned channel = blockIdx.y * columns + column; channel < Norm::channels)
                action(channel, total);
        }
    }

    const unsigned number;
    const bool is_spare = blockIdx.y * Norm::width + threadIdx.x >= packs;
    const unsigned pack = min(blockIdx.y * Norm::width + threadIdx.x, packs - 1);
};

/// A warp that totals one group of one sample, from the sums of its chunks and channels.
template <class Norm>
struct Group : RowTeam<32> {
    static constexpr unsigned width = Norm::channels / Norm::groups;

    explicit Group(unsigned samples) : RowTeam(samples * Norm::groups, Norm::chunks * width), samples(samples) {}

    /// The sum of `term(sums, chunk, channel)`, divided by the group's size.
    template <class Term>
    float average(const float2* sums, const Term& term) const {
        const float total = sum([&](unsigned column) {
            const unsigned chunk = row / Norm::groups * Norm::chunks + column / width;
            const unsigned channel = row % Norm::groups * width + column % width;
            return term(sums[chunk * Norm::channels + channel], chunk, channel);
        });
        return total / (Norm::rows * width);
    }

    /// Gives each of the group's channels the value, in a [samples, channels] tensor.
    void spread(float value, float* tensor) const {
        if (row >= samples * Norm::groups) return;
        for (unsigned channel = threadIdx.x % 32; channel < width; channel += 32) tensor[row * width + channel] = value;
    }

    const unsigned samples;
};

/// Each chunk's mean, and its sum of squared deviations from that.
template <class Norm, class T = typename Norm::T>
__global__ void group_norm_moments(const T* x, float2* moments) {
    const Chunk<Norm> chunk;
    // Measured from the first row, so that a large mean does not swamp the variance.
    const auto origin = load<Norm::lanes>(x, chunk.index_of(0));
    float2 sums[Norm::lanes] = {};
    chunk.for_each_row(x, x, [&](unsigned, const auto& values, const auto&) {
        unrolled<Norm::lanes>([&](int lane) {
            const float offset = values[lane] - origin[lane];
            sums[lane].x += offset;
            sums[lane].y += offset * offset;
        });
    });
    chunk.add_up(sums, [&](unsigned channel, float2 total) {
        const float first = static_cast<float>(x[(chunk.index_of(0) - chunk.pack) * Norm::lanes + channel]);
        const float offset = total.x / chunk.rows_of(chunk.number);
        moments[chunk.number * Norm::channels + channel] = {first + offset, fmaxf(total.y - total.x * offset, 0)};
    });
}

template <class Norm>
__global__ void group_norm_statistics(const float2* moments, float* mean, float* inverse_deviation, float epsilon,
                                      unsigned samples) {
    const Group<Norm> group(samples);
    const float center = group.average(
        moments, [](float2 part, unsigned chunk, unsigned) { return Chunk<Norm>::rows_of(chunk) * part.x; });
    const float variance = group.average(moments, [&](float2 part, unsigned chunk, unsigned) {
        return part.y + Chunk<Norm>::rows_of(chunk) * (part.x - center) * (part.x - center);
    });
    group.spread(center, mean);
    group.spread(1 / sqrtf(variance + epsilon), inverse_deviation);
}

template <class Norm, class T = typename Norm::T>
__global__ void group_norm_forward(const T* x, const float* mean, const float* inverse_deviation, const float* weight,
                                   const float* bias, T* y) {
    const Chunk<Norm> chunk(true);
    const auto center = chunk.statistic(mean);
    const auto scale = chunk.statistic(inverse_deviation);
    const auto gain = chunk.parameter(weight);
    const auto shift = chunk.parameter(bias);
    chunk.for_each_row(x, x, [&](unsigned index, auto values, const auto&) {
        unrolled<Norm::lanes>([&](int lane) {
            values.set(lane, (values[lane] - center[lane]) * (scale[lane] * gain[lane]) + shift[lane]);
        });
        store(y, index, values);
    });
}

/// Each chunk's sums of dy, and of dy times the normalised x.
template <class Norm, class T = typename Norm::T>
__global__ void group_norm_delta_sums(const T* x, const T* dy, const float* mean, const float* inverse_deviation,
                                      float2* delta_sums) {
    const Chunk<Norm> chunk;
    const auto center = chunk.statistic(mean);
    float2 sums[Norm::lanes] = {};
    chunk.for_each_row(x, dy, [&](unsigned, const auto& values, const auto& deltas) {
        unrolled<Norm::lanes>([&](int lane) {
            sums[lane].x += deltas[lane];
            sums[lane].y += deltas[lane] * (values[lane] - center[lane]);
        });
    });
    chunk.add_up(sums, [&](unsigned channel, float2 total) {
        const float scale = inverse_deviation[chunk.sample() * Norm::channels + channel];
        delta_sums[chunk.number * Norm::channels + channel] = {total.x, total.y * scale};
    });
}

/// A warp totals one of the two sums of one channel.
template <class Norm>
__global__ void group_norm_gradients(const float* delta_sums, float* weight_gradient, float* bias_gradient,
                                     unsigned samples) {
    const RowTeam<32> team(2 * Norm::channels, samples * Norm::chunks);
    const float total = team.sum([&](unsigned chunk) { return delta_sums[chunk * 2 * Norm::channels + team.row]; });
    if (team.leads()) (team.row % 2 == 0 ? bias_gradient : weight_gradient)[team.row / 2] = total;
}

/// What reaches every element of a group through its statistics.
template <class Norm>
__global__ void group_norm_shared_deltas(const float2* delta_sums, const float* weight, float* through_mean,
                                         float* through_variance, unsigned samples) {
    const Group<Norm> group(samples);
    group.spread(group.average(delta_sums, [&](float2 sums, unsigned, unsigned c) { return weight[c] * sums.x; }),
                 through_mean);
    group.spread(group.average(delta_sums, [&](float2 sums, unsigned, unsigned c) { return weight[c] * sums.y; }),
                 through_variance);
}

template <class Norm, class T = typename Norm::T>
__global__ void group_norm_backward(const T* x, const T* dy, const float* mean, const float* inverse_deviation,
                                    const float* weight, const float* through_mean, const float* through_variance,
                                    T* dx) {
    const Chunk<Norm> chunk(true);
    const auto center = chunk.statistic(mean);
    const auto scale = chunk.statistic(inverse_deviation);
    const auto gain = chunk.parameter(weight);
    const auto offset = chunk.statistic(through_mean);
    const auto slope = chunk.statistic(through_variance);
    chunk.for_each_row(x, dy, [&](unsigned index, const auto& values, auto deltas) {
        unrolled<Norm::lanes>([&](int lane) {
            const float shared = offset[lane] + (values[lane] - center[lane]) * scale[lane] * slope[lane];
            deltas.set(lane, (deltas[lane] * gain[lane] - shared) * scale[lane]);
        });
        store(dx, index, deltas);
    });
}
