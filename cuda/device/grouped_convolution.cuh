#pragma once

// The passes of a convolution whose groups are too small for tensor cores, as grouped_layout.cuh describes. Besides
// what a tile needs, `Pass` says whether its `weights_are_ready` before the step before it ends.

#include <lamina/cuda/device/ending.cuh>
#include <lamina/cuda/device/grouped_tile.cuh>

/// Stages the weights of the block's channels, reading those of their groups in the order of memory.
template <class Pass>
__forceinline__ void stage_group_weights(float* shared, const typename Pass::T* weights) {
    constexpr GroupedLayout shape = Pass::layout();
    constexpr bool is_reversed = shape.columns.is_reversed;
    constexpr unsigned taps = shape.window().taps();
    constexpr unsigned inputs = is_reversed ? shape.group_results : shape.group_sources;
    constexpr unsigned filters = is_reversed ? shape.group_sources : shape.group_results;
    constexpr unsigned group_size = filters * taps * inputs;

    const unsigned first = blockIdx.x * shape.block_channels();
    const unsigned count = min(shape.block_channels(), shape.result_channels() - first);
    const unsigned begin = first / shape.group_results * group_size;
    const unsigned end = ((first + count - 1) / shape.group_results + 1) * group_size;
    constexpr int depth = 8;
#pragma unroll 1
    for (unsigned own = begin + threadIdx.y * shape.block_columns + threadIdx.x; own < end;
         own += depth * shape.threads()) {
        float batch[depth];
#pragma unroll
        for (int k = 0; k < depth; ++k) batch[k] = static_cast<float>(weights[min(own + k * shape.threads(), end - 1)]);
#pragma unroll
        for (int k = 0; k < depth; ++k) {
            const unsigned i = min(own + k * shape.threads(), end - 1);
            const unsigned filter = i / inputs / taps;
            const unsigned channel = (is_reversed ? filter / filters * inputs + i % inputs : filter) - first;
            const unsigned row =
                i / inputs % taps * shape.group_sources + (is_reversed ? filter % filters : i % inputs);
            if (channel < count && i == own + k * shape.threads())
                shared[row * shape.weight_pitch() + channel] = batch[k];
        }
    }
}

/// Takes a tile's results through the epilogue, with several of its reads in flight.
template <class Pass, class Formulas, int count>
__forceinline__ void finish_group_tile(const GroupedTile<Pass>& tile,
                                       const Pack<float, Formulas::lanes> (&results)[count], const Formulas& formulas,
                                       const Channels<Formulas>& channels,
                                       Sums<Formulas::sum_count, Formulas::lanes>& sums) {
    constexpr int depth = sizeof(typename Formulas::Packs) <= 8 ? 8 : 4;
    unrolled<(count - 1) / depth + 1>([&](int batch) {
        const auto for_each_result = [&](const auto& action) {
            unrolled<depth>([&](int i) {
                if (const int result = batch * depth + i; result < count && tile.has_result(result))
                    action(i, result, tile.index_of(result, thread_index()));
            });
        };
        typename Formulas::Packs packs[depth];
        for_each_result([&](int i, int, unsigned index) { packs[i] = formulas.read(index); });
        for_each_result([&](int i, int result, unsigned index) {
            formulas.compute(index, packs[i], channels.lanes, sums, rounded<typename Pass::T>(results[result]));
        });
    });
}

/// The forward pass or, reversed, the input's delta.
template <class Pass, class Formulas>
__global__ void __launch_bounds__(Pass::layout().threads(), Pass::layout().resident_blocks)
    convolve_groups(const typename Pass::T* sources, const typename Pass::T* weights, unsigned samples,
                    const Formulas formulas, const Meeting meeting) {
    constexpr GroupedLayout shape = Pass::layout();
    constexpr int lanes = shape.lanes;
    constexpr unsigned packs = shape.packs();
    constexpr int ending_size = Formulas::sum_count * lanes * shape.threads();
    __shared__ __align__(16) float shared[lamina::at_least(shape.weight_rows() * shape.weight_pitch(), ending_size)];

    if constexpr (!Pass::weights_are_ready) wait_for_earlier_steps();
    stage_group_weights<Pass>(shared, weights);
    if constexpr (Pass::weights_are_ready) wait_for_earlier_steps();
    __syncthreads();

    Sums<Formulas::sum_count, lanes> sums;
    if (thread_index() < packs) {
        const Channels channels(formulas, thread_index());
        GroupedTile<Pass>::for_each(samples, [&](const GroupedTile<Pass>& tile) {
            constexpr GroupedLayout shape = Pass::layout();
            Pack<float, lanes> results[shape.tile_results()] = {};
#pragma unroll 1
            for (int turn = 0; turn < shape.turns(); ++turn) {
                // If the compiler saw that this never changes, it would read all the weights once, and spill them.
                unsigned first_weight = turn * shape.members * shape.weight_pitch() + threadIdx.x * lanes;
                if constexpr (!shape.keeps_weights()) asm volatile("" : "+r"(first_weight));
                const float* own = shared + first_weight;
                const auto weigh = [&](int result, WindowCell tap, const auto& values) {
                    constexpr GroupedLayout shape = Pass::layout();
                    const int first_row = shape.window().tap_number(tap) * shape.group_sources;
#pragma unroll
                    for (int member = 0; member < shape.members; ++member) {
                        const auto factors = load<lanes>(own + (first_row + member) * shape.weight_pitch(), 0);
#pragma unroll
                        for (int lane = 0; lane < lanes; ++lane)
                            results[result].values[lane] += factors[lane] * values[shape.source_lane(lane, member)];
                    }
                };
                tile.for_each_term(sources + shape.source_channel(thread_index(), turn), {}, weigh);
            }
            finish_group_tile(tile, results, formulas, channels, sums);
        });
    }

    if constexpr (Formulas::has_ending) {
        const auto barrier = [] { __syncthreads(); };
        const Crew<decltype(barrier)> crew{threadIdx.x, blockDim.x, threadIdx.y, blockDim.y, packs, barrier};
        Ending<Formulas, decltype(barrier)>(crew, shared, sums).run(formulas, meeting);
    }
}

/// The weights whose gradient one column of the grid sums. They are numbered by lane, then tap, then member.
template <class Pass>
struct GradientPart {
    __forceinline__ explicit GradientPart(unsigned column)
        : pack(column / Pass::layout().parts()), turn(column % Pass::layout().turns()) {
        constexpr GroupedLayout shape = Pass::layout();
        const WindowCell part =
            WindowCell::numbered(column % shape.parts() / shape.turns(), shape.rows.parts(), shape.columns.parts());
        first_tap = {part.plane, part.row * shape.rows.taps, part.column * shape.columns.taps};
    }

    __forceinline__ bool exists() const { return pack < Pass::layout().packs(); }

    static __forceinline__ int number_of(int lane, WindowCell tap, int member) {
        constexpr GroupedLayout shape = Pass::layout();
        return ((lane * shape.rows.taps + tap.row) * shape.columns.taps + tap.column) * shape.members + member;
    }

    /// Does nothing for a tap past the window's end.
    __forceinline__ void write(float* gradient, unsigned number, float sum) const {
        constexpr GroupedLayout shape = Pass::layout();
        const auto [lane, row, column] =
            WindowCell::numbered(number / shape.members, shape.rows.taps, shape.columns.taps);
        const WindowCell tap{first_tap.plane, first_tap.row + row, first_tap.column + column};
        const unsigned line = (pack * shape.lanes + lane) * shape.window().taps() + shape.window().tap_number(tap);
        if (tap.row < shape.rows.window.size && tap.column < shape.columns.window.size)
            gradient[line * shape.group_sources + turn * shape.members + number % shape.members] = sum;
    }

    unsigned pack;
    unsigned turn;
    WindowCell first_tap;
};

/// Adds up the sums of the block's rows, a few at a time, so that most of the shared memory stays a cache.
template <class Pass, int count>
__forceinline__ void store_group_gradient(const float (&sums)[count], float* gradient) {
    constexpr GroupedLayout shape = Pass::layout();
    constexpr int at_once = 16;
    __shared__ float shared[shape.block_rows][shape.block_columns][at_once + 1];
#pragma unroll
    for (int first = 0; first < count; first += at_once) {
        if (first > 0) __syncthreads();
#pragma unroll
        for (int i = 0; i < at_once; ++i)
            if (first + i < count) shared[threadIdx.y][threadIdx.x][i] = sums[first + i];
        __syncthreads();
#pragma unroll 1
        for (unsigned place = threadIdx.y * shape.block_columns + threadIdx.x; place < shape.block_columns * at_once;
             place += shape.threads()) {
            const GradientPart<Pass> part(blockIdx.x * shape.block_columns + place / at_once);
            if (!part.exists() || first + place % at_once >= count) continue;
            float total = 0;
#pragma unroll 8
            for (int row = 0; row < shape.block_rows; ++row) total += shared[row][place / at_once][place % at_once];
            part.write(gradient, first + place % at_once, total);
        }
    }
}

/// Writes the weights' gradient over the tiles of each row of the grid, as a row of `partial_sums`.
template <class Pass>
__global__ void __launch_bounds__(Pass::layout().threads(), Pass::layout().resident_blocks)
    convolve_groups_gradient(const typename Pass::T* input, const typename Pass::T* output_delta, unsigned samples,
                             float* partial_sums) {
    constexpr GroupedLayout shape = Pass::layout();
    constexpr int lanes = shape.lanes;
    const GradientPart<Pass> part(thread_index());
    float sums[shape.part_sums()] = {};
    wait_for_earlier_steps();

    if (part.exists())
        GroupedTile<Pass>::for_each(samples, [&](const GroupedTile<Pass>& tile) {
            constexpr GroupedLayout shape = Pass::layout();
            Pack<float, lanes> deltas[shape.tile_results()];
            unrolled<shape.tile_results()>([&](int result) {
                deltas[result] =
                    read_if<lanes>(tile.has_result(result), output_delta + tile.index_of(result, part.pack) * lanes);
            });
            const auto add = [&](int result, WindowCell tap, const auto& values) {
                constexpr GroupedLayout shape = Pass::layout();
#pragma unroll
                for (int member = 0; member < shape.members; ++member)
#pragma unroll
                    for (int lane = 0; lane < lanes; ++lane)
                        sums[part.number_of(lane, tap, member)] +=
                            deltas[result][lane] * values[shape.source_lane(lane, member)];
            };
            tile.for_each_term(input + shape.source_channel(part.pack, part.turn), part.first_tap, add);
        });
    store_group_gradient<Pass>(sums, partial_sums + blockIdx.y * (shape.result_channels() * shape.weight_rows()));
}
