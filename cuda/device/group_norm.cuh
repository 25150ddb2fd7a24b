#pragma once

// Each direction has three stages: sums for each channel over chunks of a sample's rows, totals for each group, and a
// pass over the elements. `Norm` has the type `T` and the sizes. If it `is_resident`, a cluster keeps whole groups in
// shared memory through all three. Otherwise each stage is a launch.

#include <lamina/cuda/device/hopper.cuh>
#include <lamina/cuda/device/row_team.cuh>

/// A block's part of a sample: some rows of a slab of channels. A thread takes one pack of every `Norm::height`th row.
template <class Norm>
struct Chunk {
    using T = typename Norm::T;
    static constexpr int lanes = Norm::lanes;
    static constexpr unsigned packs = Norm::channels / lanes;
    static constexpr unsigned slab_channels = Norm::width * lanes;
    using Values = Pack<T, lanes>;
    using Floats = Pack<float, lanes>;

    /// A second launch goes backwards, to start with what the first left in the cache.
    explicit Chunk(bool is_second_pass = false)
        : block(is_second_pass && !Norm::is_resident ? gridDim.x - 1 - blockIdx.x : blockIdx.x) {}

    static unsigned rows_of(unsigned chunk) {
        return min(Norm::chunk_rows, Norm::rows - chunk % Norm::chunks * Norm::chunk_rows);
    }

    unsigned index_of(unsigned row) const {
        return (sample * Norm::rows + number % Norm::chunks * Norm::chunk_rows + row) * packs + pack;
    }

    Floats statistic(const float* values) const { return load<lanes>(values, sample * packs + pack); }

    Floats parameter(const float* values, float otherwise) const {
        if constexpr (Norm::is_affine) return load<lanes>(values, pack);
        Floats constant;
        unrolled<lanes>([&](int lane) { constant.set(lane, otherwise); });
        return constant;
    }

    /// Where a resident chunk's values lie. Each thread reads only those that it fetched.
    Values& kept(int tensor, unsigned row) const {
        extern __shared__ uint4 memory[];
        return reinterpret_cast<Values*>(memory)[(tensor * Norm::chunk_rows + row) * Norm::width + x];
    }

    template <int count>
    void fetch(const T* const (&tensors)[count]) const {
        if constexpr (Norm::is_resident) {
            for (unsigned row = y; row < rows_of(number) && !is_spare; row += Norm::height)
                unrolled<count>([&](int i) {
                    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(shared_address(&kept(i, row))),
                                 "l"(tensors[i] + index_of(row) * lanes));
                });
            wait_for_cells();
        }
    }

    /// Calls `action(index, each tensor's values)`, with several rows' loads in flight.
    template <int count, class Action>
    void for_each_row(const T* const (&tensors)[count], const Action& action) const {
        constexpr int batch = 4;
        const unsigned rows = is_spare ? 0 : rows_of(number);
        for (unsigned first = y; first < rows; first += batch * Norm::height) {
            Values values[batch][count];
            unrolled<batch * count>([&](int i) {
                const unsigned row = min(first + i / count * Norm::height, rows - 1);
                values[i / count][i % count] = Norm::is_resident ? load<lanes>(kept(i % count, row).values, 0)
                                                                 : load<lanes>(tensors[i % count], index_of(row));
            });
            unrolled<batch>([&](int k) {
                if (const unsigned row = first + k * Norm::height; row < rows) action(index_of(row), values[k]);
            });
        }
    }

    /// Adds up the block's `sums` for each channel, and calls `action(channel, total)`.
    template <class Action>
    void add_up(const float2 (&sums)[lanes], const Action& action) const {
        // A few lanes at a time, which leaves a multiprocessor room for two resident blocks.
        constexpr int at_once = lanes < 4 ? lanes : 4;
        __shared__ float2 all[at_once][block_size + 1];
        unrolled<lanes / at_once>([&](int round) {
            if (round > 0) __syncthreads();
            unrolled<at_once>([&](int i) { all[i][threadIdx.x] = sums[round * at_once + i]; });
            __syncthreads();
            for (unsigned place = threadIdx.x; place < Norm::width * at_once; place += block_size) {
                float2 total = {};
#pragma unroll 8
                for (unsigned row = 0; row < Norm::height; ++row) {
                    const float2 part = all[place % at_once][row * Norm::width + place / at_once];
                    total = {total.x + part.x, total.y + part.y};
                }
                const unsigned channel =
                    slab * slab_channels + place / at_once * lanes + round * at_once + place % at_once;
                if (channel < Norm::channels) action(channel, total);
            }
        });
    }

    const unsigned block;
    const unsigned sample = block / Norm::slabs / Norm::chunks;
    const unsigned slab = block / Norm::chunks % Norm::slabs;
    const unsigned number = sample * Norm::chunks + block % Norm::chunks;
    const unsigned x = threadIdx.x % Norm::width;
    const unsigned y = threadIdx.x / Norm::width;
    const bool is_spare = y >= Norm::height || slab * Norm::width + x >= packs;
    const unsigned pack = min(slab * Norm::width + x, packs - 1);
};

/// A warp that totals one group of one sample, from the sums of its chunks and channels.
template <class Norm>
struct Group {
    static constexpr unsigned width = Norm::channels / Norm::groups;

    /// The sum of `term(sums, chunk, channel)`, divided by the group's size.
    template <class Term>
    float average(const float2* sums, const Term& term) const {
        const float total = RowTeam<32>(0, 1, Norm::chunks * width).sum([&](unsigned column) {
            const unsigned chunk = number / Norm::groups * Norm::chunks + column / width;
            const unsigned channel = number % Norm::groups * width + column % width;
            return term(sums[chunk * Norm::channels + channel], chunk, channel);
        });
        return total / (Norm::rows * width);
    }

    /// Gives each of the group's channels the value, in a [samples, channels] tensor.
    void spread(float value, float* tensor) const {
        for (unsigned channel = threadIdx.x % 32; channel < width; channel += 32)
            tensor[number * width + channel] = value;
    }

    unsigned number;
};

template <class Norm>
struct Forward {
    using Sizes = Norm;

    /// Each chunk's mean, and its sum of squared deviations from that.
    void sum() const {
        const Chunk<Norm> chunk;
        // Measured from the first row, so that a large mean does not swamp the variance.
        const auto origin = load<Norm::lanes>(x, chunk.index_of(0));
        chunk.fetch({x});
        float2 sums[Norm::lanes] = {};
        chunk.for_each_row({x}, [&](unsigned, const auto& values) {
            unrolled<Norm::lanes>([&](int lane) {
                const float offset = values[0][lane] - origin[lane];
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

    void total(Group<Norm> group) const {
        const float center = group.average(
            moments, [](float2 part, unsigned chunk, unsigned) { return Chunk<Norm>::rows_of(chunk) * part.x; });
        const float variance = group.average(moments, [&](float2 part, unsigned chunk, unsigned) {
            return part.y + Chunk<Norm>::rows_of(chunk) * (part.x - center) * (part.x - center);
        });
        group.spread(center, mean);
        group.spread(1 / sqrtf(variance + epsilon), inverse_deviation);
    }

    void finish() const {
        const Chunk<Norm> chunk(true);
        const auto center = chunk.statistic(mean);
        const auto scale = chunk.statistic(inverse_deviation);
        const auto gain = chunk.parameter(weight, 1);
        const auto shift = chunk.parameter(bias, 0);
        chunk.for_each_row({x}, [&](unsigned index, const auto& values) {
            Pack<float, Norm::lanes> result;
            unrolled<Norm::lanes>([&](int lane) {
                result.set(lane, (values[0][lane] - center[lane]) * (scale[lane] * gain[lane]) + shift[lane]);
            });
            store(y, index, rounded<typename Norm::T>(result));
        });
    }

    const typename Norm::T* x;
    const float* weight;
    const float* bias;
    float2* moments;
    float* mean;
    float* inverse_deviation;
    typename Norm::T* y;
    float epsilon;
};

template <class Norm>
struct Backward {
    using Sizes = Norm;

    /// Each chunk's sums of dy, and of dy times the normalised x.
    void sum() const {
        const Chunk<Norm> chunk;
        const auto center = chunk.statistic(mean);
        chunk.fetch({x, dy});
        float2 sums[Norm::lanes] = {};
        chunk.for_each_row({x, dy}, [&](unsigned, const auto& values) {
            unrolled<Norm::lanes>([&](int lane) {
                sums[lane].x += values[1][lane];
                sums[lane].y += values[1][lane] * (values[0][lane] - center[lane]);
            });
        });
        chunk.add_up(sums, [&](unsigned channel, float2 total) {
            const float scale = inverse_deviation[chunk.sample * Norm::channels + channel];
            delta_sums[chunk.number * Norm::channels + channel] = {total.x, total.y * scale};
        });
    }

    /// What reaches every element of a group through its statistics.
    void total(Group<Norm> group) const {
        const auto gain = [&](unsigned channel) { return Norm::is_affine ? weight[channel] : 1; };
        group.spread(group.average(delta_sums, [&](float2 sums, unsigned, unsigned c) { return gain(c) * sums.x; }),
                     through_mean);
        group.spread(group.average(delta_sums, [&](float2 sums, unsigned, unsigned c) { return gain(c) * sums.y; }),
                     through_variance);
    }

    void finish() const {
        const Chunk<Norm> chunk(true);
        const auto center = chunk.statistic(mean);
        const auto scale = chunk.statistic(inverse_deviation);
        const auto gain = chunk.parameter(weight, 1);
        const auto offset = chunk.statistic(through_mean);
        const auto slope = chunk.statistic(through_variance);
        chunk.for_each_row({x, dy}, [&](unsigned index, const auto& values) {
            Pack<float, Norm::lanes> result;
            unrolled<Norm::lanes>([&](int lane) {
                // Bracketed so that the products for a channel are made only once.
                const float shared = (values[0][lane] - center[lane]) * (scale[lane] * scale[lane] * slope[lane]) +
                                     offset[lane] * scale[lane];
                result.set(lane, values[1][lane] * (gain[lane] * scale[lane]) - shared);
            });
            store(dx, index, rounded<typename Norm::T>(result));
        });
    }

    const typename Norm::T* x;
    const typename Norm::T* dy;
    const float* weight;
    const float* mean;
    const float* inverse_deviation;
    float2* delta_sums;
    float* through_mean;
    float* through_variance;
    typename Norm::T* dx;
};

template <class Pass>
__global__ void __launch_bounds__(block_size) group_norm_sum(const Pass pass) {
    pass.sum();
}

template <class Pass>
__global__ void __launch_bounds__(block_size) group_norm_total(const Pass pass, unsigned groups) {
    if (const unsigned group = thread_index() / 32; group < groups) pass.total({group});
}

template <class Pass>
__global__ void __launch_bounds__(block_size) group_norm_finish(const Pass pass) {
    pass.finish();
}

/// Every block of the cluster works out the same totals, which spares them a second meeting.
template <class Pass>
__global__ void __launch_bounds__(block_size) group_norm_resident(const Pass pass) {
    using Norm = typename Pass::Sizes;
    wait_for_earlier_steps();
    pass.sum();
    __syncthreads();
    if constexpr (Norm::chunks > 1) synchronize_cluster();

    const Chunk<Norm> chunk;
    constexpr unsigned in_slab = Chunk<Norm>::slab_channels / Group<Norm>::width;
    const unsigned end = min((chunk.slab + 1) * in_slab, Norm::groups);
    for (unsigned group = chunk.slab * in_slab + threadIdx.x / 32; group < end; group += block_size / 32)
        pass.total({chunk.sample * Norm::groups + group});
    __syncthreads();
    pass.finish();
}

/// A warp totals one of the two sums of one channel.
template <class Norm>
__global__ void group_norm_gradients(const float* delta_sums, float* weight_gradient, float* bias_gradient,
                                     unsigned samples) {
    const RowTeam<32> team(2 * Norm::channels, samples * Norm::chunks);
    wait_for_earlier_steps();
    const float total = team.sum([&](unsigned chunk) { return delta_sums[chunk * 2 * Norm::channels + team.row]; });
    if (team.leads()) (team.row % 2 == 0 ? bias_gradient : weight_gradient)[team.row / 2] = total;
}
