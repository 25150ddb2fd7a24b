#pragma once

// A thread's tile in a pass of a grouped convolution. `Pass` supplies the type T and layout().

#include <lamina/cuda/device/grouped_layout.cuh>
#include <lamina/cuda/device/pack.cuh>

using lamina::WindowCell;
using lamina::cuda::GroupedAxis;
using lamina::cuda::GroupedLayout;

/// Zeros unless it `exists`.
template <int lanes, class T>
__forceinline__ Pack<float, lanes> read_if(bool exists, const T* first) {
    if constexpr (requires { T::half_of(0U, 0); } && lanes == 2) {
        // As a pack, the word would be split into halves and joined again.
        const unsigned pair = exists ? *reinterpret_cast<const unsigned*>(first) : 0;
        return {{T::half_of(pair, 0), T::half_of(pair, 1)}};
    } else {
        return widened(load<lanes>(first, 0, exists));
    }
}

template <class Pass>
class GroupedTile {
    using T = typename Pass::T;
    static constexpr int source_lanes = Pass::layout().source_lanes();
    using Sources = Pack<float, source_lanes>;

public:
    /// Calls `action` with each of this thread's tiles. A block's are neighbours, which share sources in its cache.
    template <class Action>
    static __forceinline__ void for_each(unsigned samples, const Action& action) {
        constexpr unsigned rows = Pass::layout().block_rows;
        const unsigned tiles = samples * Pass::layout().tiles();
        const unsigned long long rounds = (tiles + rows - 1) / rows;
        const auto first_of = [&](unsigned block) { return static_cast<unsigned>(rounds * block / gridDim.y) * rows; };
        const unsigned end = min(first_of(blockIdx.y + 1), tiles);
#pragma unroll 1
        for (unsigned number = first_of(blockIdx.y) + threadIdx.y; number < end; number += rows)
            action(GroupedTile(number));
    }

    /// Results are numbered in row-major order.
    __forceinline__ bool has_result(int result) const {
        constexpr GroupedLayout shape = Pass::layout();
        const auto has = [](const GroupedAxis& axis, int tile, int i) {
            return axis.has_result(axis.first_result(tile) + i * axis.spacing(), i);
        };
        const WindowCell own = place_of(result);
        return has(shape.planes, at_.plane, own.plane) & has(shape.rows, at_.row, own.row) &
               has(shape.columns, at_.column, own.column);
    }

    /// Counts packs.
    __forceinline__ unsigned index_of(int result, unsigned pack) const {
        constexpr GroupedLayout shape = Pass::layout();
        const auto inward = [](unsigned outer, const GroupedAxis& axis, int tile, int i) {
            return outer * axis.results() + axis.first_result(tile) + i * axis.spacing();
        };
        const WindowCell own = place_of(result);
        const unsigned plane = inward(sample_, shape.planes, at_.plane, own.plane);
        const unsigned row = inward(plane, shape.rows, at_.row, own.row);
        return inward(row, shape.columns, at_.column, own.column) * shape.packs() + pack;
    }

    /// Calls `use(result, tap, values)` for each source of each result, and reads each source once. `sources` points
    /// to the first channel that is wanted, and taps count from `first_tap`.
    template <class Use>
    __forceinline__ void for_each_term(const T* sources, WindowCell first_tap, const Use& use) const {
        constexpr GroupedLayout shape = Pass::layout();
        const Strip planes(shape.planes, at_.plane, first_tap.plane);
        const Strip rows(shape.rows, at_.row, first_tap.row);
        const Strip columns(shape.columns, at_.column, first_tap.column);
        const T* const corner =
            sources +
            ((sample_ * 1LL * shape.planes.sources() + planes.first) * shape.rows.sources() + rows.first) *
                shape.columns.sources() * shape.source_channels() +
            columns.first * 1LL * shape.source_channels();

#pragma unroll 1
        for (int plane = 0; plane < shape.planes.reach(); ++plane) {
            if (!planes.has(shape.planes, plane)) continue;
#pragma unroll(shape.unrolls_rows ? shape.rows.reach() : 1)
            for (int row = 0; row < shape.rows.reach(); ++row) {
                const long long down =
                    plane * 1LL * shape.planes.spacing() * shape.rows.sources() + row * shape.rows.spacing();
                const T* const start = corner + down * shape.columns.sources() * shape.source_channels();
                const bool has_row = rows.has(shape.rows, row);

                Sources line[shape.columns.reach()];
#pragma unroll
                for (int column = 0; column < shape.columns.reach(); ++column) {
                    const long long across = column * 1LL * shape.columns.spacing() * shape.source_channels();
                    line[column] = read_if<source_lanes>(has_row & columns.has(shape.columns, column), start + across);
                }
                use_line(plane, row, line, use);
            }
        }
    }

private:
    /// A tile's sources along one axis.
    struct Strip {
        __forceinline__ Strip(const GroupedAxis& axis, int tile, int first_tap)
            : first(axis.first_source(tile) + first_tap * axis.window.dilation) {}

        __forceinline__ bool has(const GroupedAxis& axis, int source) const {
            return axis.has_source(first + source * axis.spacing(), source);
        }

        int first;
    };

    __forceinline__ explicit GroupedTile(unsigned number)
        : sample_(number / Pass::layout().tiles()),
          at_(WindowCell::numbered(number % Pass::layout().tiles(), Pass::layout().rows.tiles(),
                                   Pass::layout().columns.tiles())) {}

    static __forceinline__ WindowCell place_of(int result) {
        return WindowCell::numbered(result, Pass::layout().rows.length, Pass::layout().columns.length);
    }

    template <int reach, class Use>
    static __forceinline__ void use_line(int plane, int row, const Sources (&line)[reach], const Use& use) {
        constexpr GroupedLayout shape = Pass::layout();
#pragma unroll
        for (int first = 0; first < shape.tile_results(); first += shape.columns.length) {
            const int tap_plane = shape.planes.tap(place_of(first).plane, plane);
            const int tap_row = shape.rows.tap(place_of(first).row, row);
            if (tap_plane < 0 || tap_row < 0) continue;
#pragma unroll
            for (int column = 0; column < reach; ++column)
#pragma unroll
                for (int i = 0; i < shape.columns.length; ++i)
                    if (const int tap = shape.columns.tap(i, column); tap >= 0)
                        use(first + i, WindowCell{tap_plane, tap_row, tap}, line[column]);
        }
    }

    unsigned sample_;
    WindowCell at_;
};
