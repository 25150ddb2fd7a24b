#pragma once

// Brings the parts of a direct convolution into shared memory. `Pass` supplies the type T and layout().

#include <lamina/cuda/device/patch_layout.cuh>
#include <lamina/cuda/device/unpooled.cuh>
#include <lamina/cuda/device/warp_product.cuh>

using lamina::cuda::PatchLayout;

/// Where a part of a batch of images starts. It may be in the padding.
struct Corner {
    unsigned sample;
    int row;
    int column;
    int channel = 0;
};

/// Pixels in shared memory.
template <class T>
struct Staged {
    T* values;
    int row_pitch;
    int pixel_pitch;

    T* cell(int row, int column, int cell) const {
        return values + row * row_pitch + (column * pixel_pitch + cell * cell_lanes<T>);
    }
};

/// Images in memory; or if `Pool` has several taps, the deltas of its winners, which stand for images that are zero
/// elsewhere. Its windows must then neither overlap nor leave gaps.
template <class Pool>
struct Images {
    using T = typename Pool::T;
    static constexpr int lanes = cell_lanes<T>;

    /// Stages `rows` by `columns` pixels, with zeros for whatever is outside the images.
    template <int rows, int columns, int cells, int threads>
    __forceinline__ void stage(const Staged<T>& staged, Corner corner) const {
        if constexpr (Pool::geometry().taps() > 1)
            unpool<rows, columns, cells, threads>(staged, corner);
        else
            copy_cells<rows, columns * cells, threads>(
                values,
                [&](int row, unsigned place) {
                    return locate(corner, corner.row + row, corner.column + place / cells, place % cells);
                },
                [&](int row, unsigned place) { return staged.cell(row, place / cells, place % cells); });
    }

    /// Asks for such pixels to be brought into the second-level cache. The winners' deltas are few enough to be there.
    template <int rows, int columns, int threads>
    __forceinline__ void prefetch(Corner corner) const {
        constexpr int line = 128 / sizeof(T);
        constexpr int row_values = Pool::geometry().columns.output * Pool::channels;
        if constexpr (Pool::geometry().taps() == 1)
            Table<rows, (columns * Pool::channels - 1) / line + 1, threads, 4>::for_each([&](int row, unsigned place) {
                const int first = max(corner.column, 0) * Pool::channels + place * line;
                if (is_below(corner.row + row, Pool::geometry().rows.output) && first < row_values)
                    prefetch_elements(
                        values + (corner.sample * Pool::geometry().rows.output + corner.row + row) * row_values + first,
                        1);
            });
    }

    const T* values;
    const unsigned char* winners;

private:
    static __forceinline__ Run<Pool::channels> locate(Corner corner, int row, int column, int cell) {
        constexpr WindowGeometry geometry = Pool::geometry();
        const bool is_inside = is_below(row, geometry.rows.output) && is_below(column, geometry.columns.output);
        const int channel = corner.channel + cell * lanes;
        return {geometry.output_pixel(corner.sample, {0, row, column}) * Pool::channels + channel,
                is_inside ? Pool::channels - channel : 0};
    }

    static __forceinline__ int window_over(const WindowAxis& axis, int pixel) {
        const int padded = pixel + axis.before;
        return (padded < 0 ? padded - axis.size + 1 : padded) / axis.size;
    }

    template <int rows, int columns, int cells, int threads>
    __forceinline__ void unpool(const Staged<T>& staged, Corner corner) const {
        constexpr int height = Pool::geometry().rows.size;
        constexpr int width = Pool::geometry().columns.size;
        constexpr int down = (rows + height - 2) / height + 1;
        constexpr int across = (columns + width - 2) / width + 1;
        const auto window = [&](int row, unsigned place) -> WindowCell {
            return {0, window_over(Pool::geometry().rows, corner.row) + row,
                    window_over(Pool::geometry().columns, corner.column) + static_cast<int>(place / cells)};
        };

        struct Won {
            Cell<T> deltas;
            Pack<unsigned char, lanes> taps;
        };
        const auto read = [&](int row, unsigned place) {
            const auto run = locate(corner, window(row, place).row, window(row, place).column, place % cells);
            return Won{run.template read<lanes>(values), run.template read<lanes>(winners)};
        };
        Table<down, across * cells, threads, 4>::transfer(read, [&](int from, unsigned place, const Won& won) {
            unrolled<height * width>([&](int tap) {
                const WindowCell at = Pool::geometry().input_at(window(from, place), Pool::geometry().tap(tap));
                const int row = at.row - corner.row;
                const int column = at.column - corner.column;
                if (is_below(row, rows) && is_below(column, columns))
                    store(staged.cell(row, column, place % cells), 0, won_by(tap, won.deltas, won.taps));
            });
        });
    }
};

/// Blocks take tiles in turn along y, and a group of filters along x.
template <class Pass>
class Tile {
    using T = typename Pass::T;
    static constexpr int lanes = cell_lanes<T>;
    static constexpr PatchLayout layout() { return Pass::layout(); }

public:
    explicit Tile(unsigned number)
        : sample_(number / layout().tiles()),
          row_(number / layout().columns.tiles() % layout().rows.tiles()),
          column_(number % layout().columns.tiles()) {}

    static int first_filter() { return layout().filter_groups() > 1 ? blockIdx.x * layout().tile_filters : 0; }

    Corner first_result() const {
        return {sample_, layout().rows.first_result(row_), layout().columns.first_result(column_), first_filter()};
    }

    Corner first_input() const {
        return {sample_, layout().rows.first_input(row_), layout().columns.first_input(column_)};
    }

    /// One of the pool's windows that the tile holds.
    WindowCell window(unsigned number) const {
        constexpr int columns = layout().columns.pooled;
        return {0, row_ * layout().rows.pooled + static_cast<int>(number / columns),
                column_ * columns + static_cast<int>(number % columns)};
    }

    template <class Input>
    __forceinline__ void stage_patch(T* patch, const Input& input) const {
        constexpr PatchLayout shape = layout();
        constexpr unsigned cells = shape.pixel_cells();
        const Corner corner = first_input();
        const Staged<T> staged{patch, shape.row_pitch(), shape.pixel_pitch()};
        if constexpr (shape.folded)
            Table<shape.rows.inputs(), shape.patch_columns() * cells, shape.threads(), 8>::transfer(
                [&](int row, unsigned place) { return fold(input.values, corner, row, place / cells, place % cells); },
                [&](int row, unsigned place, const Cell<T>& cell) {
                    store(staged.cell(row, place / cells, place % cells), 0, cell);
                });
        else
            input.template stage<shape.rows.inputs(), shape.columns.inputs(), cells, shape.threads()>(staged, corner);
    }

    template <class Input>
    __forceinline__ void prefetch_patch(const Input& input) const {
        input.template prefetch<layout().rows.inputs(), layout().columns.inputs(), layout().threads()>(first_input());
    }

private:
    // It reads aligned words, and shifts them into place. A row in the padding reads the nearest instead, so that which
    // words are wanted does not change from row to row.
    static __forceinline__ Cell<T> fold(const T* images, Corner corner, int row, int column, int cell) {
        constexpr PatchLayout shape = layout();
        constexpr int height = shape.rows.window.input;
        constexpr int row_values = shape.columns.window.input * shape.channels;
        constexpr int per_word = 4 / sizeof(T);
        constexpr int used = shape.pixel_values() < lanes ? shape.pixel_values() : lanes;

        const int first = (corner.column + column * shape.columns.window.stride) * shape.channels + cell * lanes;
        const int begin = -first;
        const int end = min(shape.pixel_values() - cell * lanes, row_values - first);
        const int nearest = min(max(corner.row + row, 0), height - 1);
        const int line = corner.sample * height + nearest;
        const int skew = (line * (row_values % per_word) + first) & (per_word - 1);
        const auto* source = reinterpret_cast<const unsigned*>(images + (line * row_values + first - skew));

        unsigned words[5] = {};
        unrolled<PatchLayout::parts(used + per_word - 1, per_word)>([&](int i) {
            if ((i + 1) * per_word - skew > begin && i * per_word - skew < end) words[i] = source[i];
        });
        const auto mask = [&](int lane) { return lane >= begin && lane < end ? ~0U : 0; };
        unsigned row_mask = nearest == corner.row + row ? ~0U : 0;
        asm("" : "+r"(row_mask));  // Or each word would take a selection of its own.
        unrolled<4>([&](int i) {
            const unsigned kept = per_word == 1 ? ~0U : (mask(2 * i) & 0xffff) | mask(2 * i + 1) << 16;
            words[i] = i * per_word < used ? __funnelshift_r(words[i], words[i + 1], skew * 16) & kept & row_mask : 0;
        });
        Cell<T> folded;
        memcpy(&folded, words, sizeof folded);
        return folded;
    }

    unsigned sample_;
    int row_;
    int column_;
};

/// Stages the block's filters, from weights that are [filters, taps, values of a pixel], and returns them as an
/// operand.
template <class Pass, class T>
__forceinline__ auto stage_weights(T* shared, const T* weights) {
    constexpr PatchLayout shape = Pass::layout();
    constexpr int pitch = shape.pitch_for(shape.depth());
    constexpr int length = shape.pixel_values();
    copy_cells<shape.tile_filters, shape.depth() / shape.lanes, shape.threads()>(
        weights,
        [](int row, unsigned place) {
            constexpr PatchLayout shape = Pass::layout();
            const unsigned filter = Tile<Pass>::first_filter() + row;
            const unsigned tap = place / shape.pixel_cells();
            const int first = place % shape.pixel_cells() * shape.lanes;
            const bool exists = filter < shape.filters && tap < shape.taps();
            return Run<length>{(filter * shape.taps() + tap) * length + first, exists ? length - first : 0};
        },
        [&](int row, unsigned place) { return shared + row * pitch + place * cell_lanes<T>; });
    return AlongDepth{shared, [](int filter) { return filter * pitch; }, [](int k) { return k; }};
}

/// The same for the input's delta, which exchanges filters with channels, and takes the taps backwards.
template <class Pass, class T>
__forceinline__ auto stage_transposed_weights(T* shared, const T* weights) {
    constexpr PatchLayout shape = Pass::layout();
    constexpr int pitch = shape.result_pitch();
    constexpr int length = shape.filters;
    constexpr unsigned cells = shape.tile_filters / shape.lanes;
    copy_cells<shape.tap_depth(), shape.padded_taps() * cells, shape.threads()>(
        weights,
        [](int channel, unsigned place) {
            constexpr PatchLayout shape = Pass::layout();
            const unsigned tap = shape.taps() - 1 - place / cells;
            const int first = Tile<Pass>::first_filter() + place % cells * shape.lanes;
            const bool exists = channel < shape.channels && tap < shape.taps();
            return Run<length>{(channel * shape.taps() + tap) * length + first, exists ? length - first : 0};
        },
        [&](int channel, unsigned place) {
            return shared + (place / cells * Pass::layout().tap_depth() + channel) * pitch +
                   place % cells * cell_lanes<T>;
        });
    return AlongSide{shared, [](int filter) { return filter; }, [](int k) { return k * pitch; }};
}
