#include <lamina/framework/core/fail.h>
#include <lamina/framework/core/host_vector.h>
#include <lamina/framework/core/parallel.h>
#include <lamina/operators/rearrangement/index_map_op.h>

#include <algorithm>

namespace lamina {
namespace {

/// Adds the weighted taps to a pixel, or if it is `fresh` writes their sum, in blocks that stay in registers.
template <int width = 32, class T, class Tap>
void add_taps(const T* source, std::span<const Tap> taps, double factor, bool fresh, Index channels, T* pixel,
              Index first = 0) {
    constexpr int lanes = std::min<int>(width, vector_bytes / sizeof(T));
    constexpr int count = width / lanes;
    using Vector [[gnu::vector_size(lanes * sizeof(T))]] = T;
    const auto load = [](const T* from) {
        Vector vector;
        std::memcpy(&vector, from, sizeof vector);
        return vector;
    };
    for (; first + width <= channels; first += width) {
        Vector totals[count];  // NOLINT(modernize-avoid-c-arrays): a template argument would lose the attribute.
#pragma GCC unroll 16
        for (Index i = 0; i < count; ++i) totals[i] = fresh ? Vector{} : load(pixel + first + i * lanes);
        for (const auto [offset, weight] : taps) {
#pragma GCC unroll 16
            for (Index i = 0; i < count; ++i)
                totals[i] += static_cast<T>(factor * weight) * load(source + offset + first + i * lanes);
        }
#pragma GCC unroll 16
        for (Index i = 0; i < count; ++i) {
            const Vector total = totals[i];
            std::memcpy(pixel + first + i * lanes, &total, sizeof total);
        }
    }
    if constexpr (width > 1) add_taps<(width > 4 ? 4 : 1)>(source, taps, factor, fresh, channels, pixel, first);
}

}  // namespace

int map_extent(Index extent) {
    if (extent > max_elements / 4) fail("the sizes are too large for positions to be computed in 32 bits");
    return static_cast<int>(extent);
}

void require_two_axes(const Axes& axes, std::string_view key) {
    if (axes.empty() || axes.sizes.size() > 2) fail("'{}' must be one number, or [height, width]", key);
}

IndexMapOp::Table::Table(const IndexMap& listed) : map(listed), first_taps{0} {
    const int columns = map.is_transposed ? map.columns.input : map.columns.tiles * map.columns.size;
    for (int column = 0; column < columns; ++column) {
        const Taps read = map.taps(map.columns, column);
        for (int k = 0; k < read.count; ++k)
            taps.push_back(
                {Index{map.column_offset(read[k])} * map.channels, map.weight<double>(map.columns, column, read[k])});
        first_taps.push_back(taps.size());
    }
}

template <class T>
[[gnu::flatten]] void IndexMapOp::Table::gather_line(const T* image, int line, T* result, bool streams) const {
    const auto [row, first_column] = map.start_of(line);
    const Taps rows = map.taps(map.rows, row);
    const Index channels = map.channels;
    const Index length = map.line_length();
    const size_t* const firsts = &first_taps[first_column];

    // Tiles are read a row at a time, in an order that the processor does not foresee.
    const Index pixel_bytes = channels * Index{sizeof(T)};
    const Index lead = streams && map.columns.tiles > 1 ? map.columns.size * pixel_bytes : 0;
    const auto copy_pixel = [&](const T* from, T* to) {
        if (lead > 0) prefetch_after(from, pixel_bytes, lead);
        copy_run(to, from, pixel_bytes, streams);
    };

    const bool copies = map.only_copies() && rows.count == 1;
    if (rows.count == 0) std::fill_n(result, length * channels, 0);
    for (int k = 0; k < rows.count; ++k) {
        const T* const source = image + map.row_offset(rows[k]) * channels;
        const auto row_weight = map.weight<double>(map.rows, row, rows[k]);
        for (Index column = 0; column < length; ++column) {
            T* const pixel = result + column * channels;
            const std::span read(taps.data() + firsts[column], taps.data() + firsts[column + 1]);
            if (!copies)
                add_taps(source, read, row_weight, k == 0, channels, pixel);
            else if (read.empty())
                std::fill_n(pixel, channels, 0);
            else
                copy_pixel(source + read.front().offset, pixel);
        }
    }
}

void IndexMapOp::Table::apply(const TensorView& source, const TensorView& result) const {
    const Index line_size = Index{map.line_length()} * map.channels;
    const Index lines = map.result_pixels() / map.line_length();
    const Index image_size = Index{map.source_pixels()} * map.channels;
    const bool streams = outgrows_caches(source.bytes() + result.bytes());
    with_scalar_of(source, [&]<class T>(T) {
        const T* const images = source.values<T>().data();
        T* const results = result.values<T>().data();
        parallel_for(result.size() / line_size, line_size * map.most_taps(map.rows) * map.most_taps(map.columns),
                     [&](Index begin, Index end) {
                         for (Index line = begin; line < end; ++line)
                             gather_line(images + line / lines * image_size, static_cast<int>(line % lines),
                                         results + line * line_size, streams);
                         if (streams) finish_streaming();
                     });
    });
}

void IndexMapOp::require_image() const {
    require_inputs(1);
    if (input_shape().rank() != 3)
        fail("needs an image shaped [height, width, channels], but is given {}", to_string(input_shape()));
}

void IndexMapOp::set_map(const IndexMap& map, const Shape& shape) {
    const auto& [rows, columns, channels, is_transposed] = map;
    for (const Shape& side : {Shape{rows.input, columns.input, channels},
                              Shape{rows.tiles, columns.tiles, rows.size, columns.size, channels}})
        if (side.size() > max_elements)
            fail("one image would take {} elements, and the most is {}", side.size(), max_elements);
    shape_ = shape;
    forward_ = Table(map);
    backward_ = Table(map.transposed());
}

Index IndexMapOp::output_samples(Index input_samples) const {
    const Index tiles = Index{map().rows.tiles} * map().columns.tiles;
    if (!map().is_transposed) return input_samples * tiles;
    if (input_samples % tiles != 0)
        fail("an image has {} tiles, so a batch of {} does not make whole images", tiles, input_samples);
    return input_samples / tiles;
}

void IndexMapOp::forward_propagate(ForwardPropagation& forward, size_t layer, bool /*is_training*/) const {
    forward_.apply(get_input(forward, layer), get_output(forward, layer));
}

void IndexMapOp::back_propagate(ForwardPropagation& /*forward*/, BackPropagation& backward, size_t layer) const {
    if (const TensorView& input_delta = get_input_delta(backward, layer); !input_delta.empty())
        backward_.apply(get_output_delta(backward, layer), input_delta);
}

}  // namespace lamina
