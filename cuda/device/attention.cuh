#pragma once

// Attention whose scores never leave the registers. A block owns some rows, of the queries or of the keys, and tiles of
// the others stream by in two stages. Nothing is added across blocks, so the results do not vary from run to run.

#include <lamina/cuda/device/attention_tiles.cuh>
#include <lamina/operators/transformer/attention_map.h>

using lamina::AttentionMap;

template <class T>
struct AttentionTensors {
    const T* queries;
    const T* keys;
    const T* values;
    const int* lengths;
    const int* position;  ///< That of the first query, if the keys are in a cache.
    const unsigned long long* random_state;
    T* output;
    float* log_totals;

    const T* output_delta;
    float* mean_slopes;  ///< For each softmax, the output times its delta.
    T* query_deltas;
    T* key_deltas;
    T* value_deltas;
    unsigned label;
    int first_sample;  ///< Among those of a shared batch, for dropout.
};

constexpr float log2_e = 1.4426950408889634F;

inline float power_of_two(float x) {
    asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}

/// What a block works on: a slice of one head's columns, in some of its rows.
template <class Problem, bool owns_keys>
struct Work {
    using T = typename Problem::Type;
    using Own = typename Products<Problem>::Own;
    using Passing = typename Products<Problem>::Passing;
    static constexpr int rows = 16 * Problem::warps;
    static constexpr int all_rows = owns_keys ? Problem::map.keys : Problem::map.queries;

    // Neighbouring blocks read the same head, and those with the most to do start first.
    __forceinline__ Work(const AttentionTensors<T>& tensors, unsigned block) : tensors(tensors) {
        constexpr AttentionMap map = Problem::map;
        constexpr unsigned slices = Problem::depth / Problem::width;
        constexpr unsigned tiles = (all_rows - 1) / rows + 1;
        constexpr unsigned heads = owns_keys ? map.key_heads : map.heads;
        const unsigned tile = (owns_keys ? blockIdx.x : ~blockIdx.x + gridDim.x) / slices % tiles;
        first_column = blockIdx.x % slices * Problem::width;
        first = tile * rows;
        head = block / (slices * tiles) % heads;
        sample = block / (slices * tiles * heads);

        wait_for_earlier_steps();
        position = Problem::is_cached ? *tensors.position : 0;
        length = Problem::has_lengths ? map.clamped(tensors.lengths[sample])
                 : Problem::is_cached ? position + map.queries
                                      : map.keys;
    }

    /// Shared memory holds the block's own tiles, then two stages of two passing ones.
    static Own own(int i) { return {reinterpret_cast<T*>(attention_memory) + i * Own::size}; }
    static Passing passing(int owned, int stage, int i) {
        return {own(owned).values + (2 * stage + i) * Passing::size};
    }

    template <class Element>
    Element* query_row(Element* tensor, AttentionMap::Columns columns, int query_head, int row) const {
        constexpr AttentionMap map = Problem::map;
        return tensor + map.start(columns, map.queries, sample, query_head) + row * columns.pitch;
    }

    template <class Element>
    Element* key_row(Element* tensor, AttentionMap::Columns columns, int row) const {
        constexpr AttentionMap map = Problem::map;
        return tensor + map.start(columns, map.keys, sample, owns_keys ? head : head / map.group_size()) +
               row * columns.pitch;
    }

    /// In `log_totals` and `mean_slopes`.
    int softmax_of(int query_head, int row) const {
        constexpr AttentionMap map = Problem::map;
        return (sample * map.queries + row) * map.heads + query_head;
    }

    lamina::RandomSequence draws(int query_head) const {
        constexpr AttentionMap map = Problem::map;
        if (map.dropout == 0) return lamina::RandomSequence(0);
        return map.draws(tensors.random_state[0], tensors.random_state[1], tensors.label, tensors.first_sample + sample,
                         query_head);
    }

    /// Calls `action(first_key, keys, values)` with tiles of all that the block's queries see.
    template <class Before, class Action>
    __forceinline__ void for_each_key_tile(int owned, const Before& while_loading, const Action& action) const {
        constexpr AttentionMap map = Problem::map;
        const int end = map.visible(position + min(first + rows, map.queries) - 1, length);
        const auto fill = [&](int stage, int key) {
            if (key >= end) return;
            passing(owned, stage, 0).fill(key_row(tensors.keys, map.key, key), map.key.pitch, length - key);
            passing(owned, stage, 1).fill(key_row(tensors.values, map.value, key), map.value.pitch, length - key);
        };
        fill(0, 0);
        while_loading();
#pragma unroll 1
        for (int key = 0, stage = 0; key < end; key += Problem::passing, stage ^= 1) {
            await_tiles<Problem>();
            fill(stage ^ 1, key + Problem::passing);
            action(key, passing(owned, stage, 0), passing(owned, stage, 1));
        }
        await_tiles<Problem>();
    }

    /// Gives -infinity to the scores of keys that their queries do not see.
    __forceinline__ void mask(Share<Problem::passing>& scores, int first_passing) const {
        constexpr AttentionMap map = Problem::map;
        const int first_query = position + (owns_keys ? first_passing : first);
        if ((owns_keys ? first + rows : first_passing + Problem::passing) <= map.visible(first_query, length)) return;
        scores.for_each([&](int i, int half, int column) {
            const int key = owns_keys ? first + scores.row(half) : first_passing + column;
            const int query = first_query + (owns_keys ? column : scores.row(half));
            if (key >= length || (map.causal && key > query)) scores.values[i] = -infinity();
        });
    }

    const AttentionTensors<T>& tensors;
    int sample, head, first, first_column;
    int position, length;
};

// The sums so far are rescaled whenever a later tile has a larger score.
template <class Problem>
__global__ void __launch_bounds__(32 * Problem::warps, Problem::resident)
    attention(const __grid_constant__ AttentionTensors<typename Problem::Type> tensors) {
    using Multiply = Products<Problem>;
    constexpr AttentionMap map = Problem::map;
    constexpr float scale = Problem::scale * log2_e;
    const Work<Problem, false> work(tensors, blockIdx.x);
    const lamina::RandomSequence draws = work.draws(work.head);
    const int count = map.queries - work.first;
    const auto queries = work.own(0);
    queries.fill(work.query_row(tensors.queries, map.query, work.head, work.first), map.query.pitch, count);

    Share<Problem::width> sums{};
    Share<Problem::passing> scores{};
    float largest[2] = {-1e30F, -1e30F};
    float totals[2] = {};
    work.for_each_key_tile(
        1, [] {},
        [&](int first_key, const auto& keys, const auto& values) {
            Multiply::begin(scores);
            Multiply::score(scores, queries, keys);
            Multiply::finish(scores);
            work.mask(scores, first_key);

            float shrink[2] = {-infinity(), -infinity()};
            scores.for_each([&](int i, int half, int) { shrink[half] = fmaxf(shrink[half], scores.values[i]); });
            unrolled<2>([&](int half) {
                const float top = team_reduce<row_threads>(shrink[half], [](float a, float b) { return fmaxf(a, b); });
                const float larger = fmaxf(largest[half], scale * top);
                totals[half] *= shrink[half] = power_of_two(largest[half] - larger);
                largest[half] = larger;
            });
            scores.for_each([&](int i, int half, int column) {
                constexpr AttentionMap map = Problem::map;
                totals[half] += scores.values[i] = power_of_two(scores.values[i] * scale - largest[half]);
                if (map.dropout > 0)
                    scores.values[i] *= map.kept(draws, work.first + scores.row(half), first_key + column);
            });
            sums.for_each([&](int i, int half, int) { sums.values[i] *= shrink[half]; });

            const Weights<typename Problem::Type, Problem::passing> weights(scores);
            Multiply::begin(sums);
            Multiply::weigh(sums, weights, values, work.first_column);
            Multiply::finish(sums);
        });

    unrolled<2>([&](int half) {
        const float total = team_sum<row_threads>(totals[half]);
        totals[half] = work.length > 0 ? 1 / total : 0;
        if (warp_lane() % 4 == 0 && work.first_column == 0 && sums.row(half) < count)
            tensors.log_totals[work.softmax_of(work.head, work.first + sums.row(half))] =
                work.length > 0 ? (largest[half] + log2f(total)) * (1 / log2_e) : 0;
    });
    queries.send(sums, totals, work.query_row(tensors.output, map.output(), work.head, work.first), map.output().pitch,
                 count, work.first_column);
}

/// The output times its delta, in the row of one softmax.
template <class Problem, class T>
__forceinline__ float mean_slope(const T* output, const T* delta, bool exists) {
    constexpr int head_size = Problem::map.head_size;
    constexpr int lanes = cell_lanes<T>;
    float total = 0;
#pragma unroll 4
    for (int first = 0; first < head_size; first += 4 * lanes) {
        const int column = first + warp_lane() % 4 * lanes;
        const Run<head_size> run{static_cast<unsigned>(column), exists ? head_size - column : 0};
        const Cell<T> a = run.template read<lanes>(output);
        const Cell<T> b = run.template read<lanes>(delta);
        unrolled<lanes>([&](int lane) { total += a[lane] * b[lane]; });
    }
    return team_sum<row_threads>(total);
}

// It starts at the other end from its neighbours, where they have left the cache.
template <class Problem>
__global__ void __launch_bounds__(32 * Problem::warps, Problem::resident)
    attention_query_deltas(const __grid_constant__ AttentionTensors<typename Problem::Type> tensors) {
    using Multiply = Products<Problem>;
    constexpr AttentionMap map = Problem::map;
    constexpr float scale = Problem::scale * log2_e;
    const Work<Problem, false> work(tensors, gridDim.x - 1 - blockIdx.x);
    const lamina::RandomSequence draws = work.draws(work.head);
    const int count = map.queries - work.first;
    const auto queries = work.own(0);
    const auto arriving = work.own(1);
    queries.fill(work.query_row(tensors.queries, map.query, work.head, work.first), map.query.pitch, count);
    arriving.fill(work.query_row(tensors.output_delta, map.output(), work.head, work.first), map.output().pitch, count);

    Share<Problem::width> sums{};
    Share<Problem::passing> scores{};
    Share<Problem::passing> slopes{};
    float log_totals[2];
    float means[2];
    const auto read_rows = [&] {
        constexpr AttentionMap map = Problem::map;
        const auto row = [&](int half) { return work.first + sums.row(half); };
        unrolled<2>([&](int half) {
            const bool exists = sums.row(half) < count;
            log_totals[half] = exists ? tensors.log_totals[work.softmax_of(work.head, row(half))] * log2_e : 0;
            means[half] = mean_slope<Problem, typename Problem::Type>(
                work.query_row(tensors.output, map.output(), work.head, row(half)),
                work.query_row(tensors.output_delta, map.output(), work.head, row(half)), exists);
        });
        unrolled<2>([&](int half) {
            if (sums.row(half) < count && warp_lane() % 4 == 0 && work.first_column == 0)
                tensors.mean_slopes[work.softmax_of(work.head, row(half))] = means[half];
        });
    };
    work.for_each_key_tile(2, read_rows, [&](int first_key, const auto& keys, const auto& values) {
        Multiply::begin(scores, slopes);
        Multiply::score(scores, queries, keys);
        Multiply::score(slopes, arriving, values);
        Multiply::finish(scores, slopes);
        work.mask(scores, first_key);

        scores.for_each([&](int i, int half, int column) {
            constexpr AttentionMap map = Problem::map;
            const float kept = map.dropout > 0 ? map.kept(draws, work.first + scores.row(half), first_key + column) : 1;
            slopes.values[i] =
                power_of_two(scores.values[i] * scale - log_totals[half]) * (slopes.values[i] * kept - means[half]);
        });
        const Weights<typename Problem::Type, Problem::passing> weights(slopes);
        Multiply::begin(sums);
        Multiply::weigh(sums, weights, keys, work.first_column);
        Multiply::finish(sums);
    });
    queries.send(sums, {Problem::scale, Problem::scale},
                 work.query_row(tensors.query_deltas, map.query, work.head, work.first), map.query.pitch, count,
                 work.first_column);
}

// The scores are transposed here. Queries past the end are zeros, like their deltas, and so add nothing.
template <class Problem>
__global__ void __launch_bounds__(32 * Problem::warps, Problem::resident)
    attention_key_deltas(const __grid_constant__ AttentionTensors<typename Problem::Type> tensors) {
    using Multiply = Products<Problem>;
    constexpr AttentionMap map = Problem::map;
    constexpr float scale = Problem::scale * log2_e;
    constexpr int passing = Problem::passing;
    const Work<Problem, true> work(tensors, blockIdx.x);
    const auto keys = work.own(0);
    const auto values = work.own(1);

    // Each head of the group passes in turn.
    const int skipped = map.causal ? work.first / passing : 0;
    const int tiles = work.first < work.length ? max((map.queries - 1) / passing + 1 - skipped, 0) : 0;
    const int steps = tiles * map.group_size();
    constexpr int group_size = map.group_size();
    const auto head_at = [&](int step) { return work.head * group_size + (group_size > 1 ? step / tiles : 0); };
    const auto query_at = [&](int step) { return (skipped + (group_size > 1 ? step % tiles : step)) * passing; };

    // After the tiles, each stage has its queries' log totals and mean slopes.
    const auto numbers = [&](int step) {
        return reinterpret_cast<float*>(work.passing(2, 2, 0).values) + step % 2 * 2 * passing;
    };
    const auto fill = [&](int step) {
        constexpr AttentionMap map = Problem::map;
        if (step >= steps) return;
        const int head = head_at(step);
        const int query = query_at(step);
        const int count = map.queries - query;
        work.passing(2, step % 2, 0)
            .fill(work.query_row(tensors.queries, map.query, head, query), map.query.pitch, count);
        work.passing(2, step % 2, 1)
            .fill(work.query_row(tensors.output_delta, map.output(), head, query), map.output().pitch, count);
        for (int i = threadIdx.x; i < 2 * passing; i += 32 * Problem::warps)
            asm volatile("cp.async.ca.shared.global [%0], [%1], 4, %2;" ::"r"(shared_address(numbers(step) + i)),
                         "l"((i < passing ? tensors.log_totals : tensors.mean_slopes) +
                             work.softmax_of(head, query + min(i % passing, count - 1))),
                         "r"(i % passing < count ? 4 : 0));
    };
    keys.fill(work.key_row(tensors.keys, map.key, work.first), map.key.pitch, work.length - work.first);
    values.fill(work.key_row(tensors.values, map.value, work.first), map.value.pitch, work.length - work.first);
    fill(0);

    Share<Problem::width> key_sums{};
    Share<Problem::width> value_sums{};
    Share<passing> scores{};
    Share<passing> slopes{};
#pragma unroll 1
    for (int step = 0; step < steps; ++step) {
        await_tiles<Problem>();
        fill(step + 1);
        const auto queries = work.passing(2, step % 2, 0);
        const auto arriving = work.passing(2, step % 2, 1);
        Multiply::begin(scores, slopes);
        Multiply::score(scores, keys, queries);
        Multiply::score(slopes, values, arriving);
        Multiply::finish(scores, slopes);
        work.mask(scores, query_at(step));

        const lamina::RandomSequence draws = work.draws(head_at(step));
        scores.for_each([&](int i, int half, int column) {
            constexpr AttentionMap map = Problem::map;
            const auto number = [&](int kind) { return load<2>(numbers(step) + kind * passing, column / 2)[i % 2]; };
            const float kept =
                map.dropout > 0 ? map.kept(draws, query_at(step) + column, work.first + scores.row(half)) : 1;
            const float weight = power_of_two(scores.values[i] * scale - number(0) * log2_e);
            scores.values[i] = weight * kept;
            slopes.values[i] = weight * (slopes.values[i] * kept - number(1));
        });
        const Weights<typename Problem::Type, passing> weights(scores);
        const Weights<typename Problem::Type, passing> weight_slopes(slopes);
        Multiply::begin(key_sums, value_sums);
        Multiply::weigh(value_sums, weights, arriving, work.first_column);
        Multiply::weigh(key_sums, weight_slopes, queries, work.first_column);
        Multiply::finish(key_sums, value_sums);
    }
    await_tiles<Problem>();

    const int count = map.keys - work.first;
    keys.send(key_sums, {Problem::scale, Problem::scale}, work.key_row(tensors.key_deltas, map.key, work.first),
              map.key.pitch, count, work.first_column);
    values.send(value_sums, {1, 1}, work.key_row(tensors.value_deltas, map.value, work.first), map.value.pitch, count,
                work.first_column);
}

/// Copies the last `width` packs of each row of `packed` to the cache, from the row at `position` on.
template <class T, int lanes>
__global__ void append_to_cache(const T* packed, T* cache, const int* position, unsigned rows, unsigned pitch,
                                unsigned width) {
    wait_for_earlier_steps();
    if (const unsigned i = thread_index(); i < rows * width)
        store(cache, *position * width + i, load<lanes>(packed, (i / width + 1) * pitch - width + i % width));
}
