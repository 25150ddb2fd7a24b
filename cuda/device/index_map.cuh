#pragma once

#include <lamina/cuda/device/pack.cuh>
#include <lamina/operators/rearrangement/index_map.h>

using lamina::IndexMap;
using lamina::Taps;

/// Calls `action(position, is_tap)`. A short list is padded to `most` and unrolled, so that its loads overlap.
template <int most, class Action>
__forceinline__ void for_each_tap(const Taps& taps, const Action& action) {
    if constexpr (most <= 5)
        unrolled<most>([&](int k) { action(taps[k], k < taps.count); });
    else
        for (int k = 0; k < taps.count; ++k) action(taps[k], true);
}

/// Each thread gathers one pack of the result. `Problem` has the type `T`, the `lanes` of a pack and the `map()`.
template <class Problem>
__global__ void apply_index_map(const typename Problem::T* __restrict__ source, typename Problem::T* result,
                                unsigned result_packs) {
    constexpr IndexMap map = Problem::map();
    constexpr int lanes = Problem::lanes;
    constexpr unsigned packs = map.channels / lanes;
    using Values = Pack<typename Problem::T, lanes>;

    const unsigned index = thread_index();
    if (index >= result_packs) return;
    const unsigned image = index / packs / map.result_pixels();
    const unsigned pixel = index / packs % map.result_pixels();
    const auto start = map.start_of(pixel / map.line_length());
    const int row = start.row;
    const int column = start.column + pixel % map.line_length();

    const Taps rows = map.taps(map.rows, row);
    const Taps columns = map.taps(map.columns, column);
    const auto read = [&](int r, int c, bool is_tap) {
        const unsigned from = image * map.source_pixels() + map.row_offset(r) + map.column_offset(c);
        return is_tap ? load<lanes>(source, from * packs + index % packs) : Values{};
    };

    if constexpr (map.only_copies()) {
        store(result, index, read(rows.first, columns.first, rows.count > 0 && columns.count > 0));
    } else {
        float sums[lanes] = {};
        for_each_tap<map.most_taps(map.rows)>(rows, [&](int r, bool is_row) {
            for_each_tap<Problem::map().most_taps(Problem::map().columns)>(columns, [&](int c, bool is_column) {
                const Values values = read(r, c, is_row && is_column);
                const float weight = map.weight<float>(map.rows, row, r) * map.weight<float>(map.columns, column, c);
                unrolled<lanes>([&](int lane) { sums[lane] += weight * values[lane]; });
            });
        });
        Values rounded;
        unrolled<lanes>([&](int lane) { rounded.set(lane, sums[lane]); });
        store(result, index, rounded);
    }
}
