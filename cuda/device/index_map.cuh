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

/// Each thread gathers the same pack of several images' results. `Problem` has the type `T`, the `lanes` of a pack, the
/// number of those `images` and the `map()`.
template <class Problem>
__global__ void __launch_bounds__(block_size)
    apply_index_map(const typename Problem::T* source, typename Problem::T* result, unsigned threads) {
    using T = typename Problem::T;
    constexpr IndexMap map = Problem::map();
    constexpr int lanes = Problem::lanes;
    constexpr int images = Problem::images;
    constexpr unsigned packs = map.channels / lanes;
    constexpr unsigned source_packs = map.source_pixels() * packs;
    constexpr unsigned result_packs = map.result_pixels() * packs;

    wait_for_earlier_steps();
    if (thread_index() >= threads) return;
    const unsigned first_image = thread_index() / result_packs * images;
    const unsigned place = thread_index() % result_packs;
    const auto start = map.start_of(place / packs / map.line_length());
    const int row = start.row;
    const int column = start.column + place / packs % map.line_length();

    const Taps rows = map.taps(map.rows, row);
    const Taps columns = map.taps(map.columns, column);
    const auto read = [&](int image, int r, int c, bool is_tap) {
        const unsigned from = first_image * source_packs + (map.row_offset(r) + map.column_offset(c)) * packs;
        return load<lanes>(source + 1ULL * image * source_packs * lanes, from + place % packs, is_tap);
    };

    Pack<T, lanes> values[images];
    if constexpr (map.only_copies()) {
        unrolled<images>([&](int image) {
            values[image] = read(image, rows.first, columns.first, rows.count > 0 && columns.count > 0);
        });
    } else {
        Pack<float, lanes> sums[images] = {};
        for_each_tap<map.most_taps(map.rows)>(rows, [&](int r, bool is_row) {
            for_each_tap<Problem::map().most_taps(Problem::map().columns)>(columns, [&](int c, bool is_column) {
                const float weight = map.weight<float>(map.rows, row, r) * map.weight<float>(map.columns, column, c);
                unrolled<images>([&](int image) {
                    const auto seen = read(image, r, c, is_row && is_column);
                    unrolled<lanes>([&](int lane) { sums[image].values[lane] += weight * seen[lane]; });
                });
            });
        });
        unrolled<images>([&](int image) { values[image] = rounded<T>(sums[image]); });
    }
    unrolled<images>([&](int image) { store(result, (first_image + image) * result_packs + place, values[image]); });
}
