#include <lamina/framework/core/fail.h>
#include <lamina/framework/core/parallel.h>
#include <lamina/operators/rearrangement/index_map_op.h>

#include <algorithm>

namespace lamina {
namespace {

template <class T>
void add_scaled(const T* source, T weight, Index count, T* total) {
#pragma omp simd
    for (Index i = 0; i < count; ++i) total[i] += weight * source[i];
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
void IndexMapOp::Table::gather_line(const T* image, int line, T* result) const {
    const auto [row, first_column] = map.start_of(line);
    const Taps rows = map.taps(map.rows, row);
    const Index channels = map.channels;
    const Index length = map.line_length();
    const size_t* const firsts = &first_taps[first_column];

    const bool copies = map.only_copies() && rows.count == 1;
    if (!copies) std::fill_n(result, length * channels, 0);
    for (int k = 0; k < rows.count; ++k) {
        const T* const source = image + map.row_offset(rows[k]) * channels;
        const auto row_weight = map.weight<double>(map.rows, row, rows[k]);
        for (Index column = 0; column < length; ++column) {
            T* const pixel = result + column * channels;
            const std::span read(taps.data() + firsts[column], taps.data() + firsts[column + 1]);
            if (!copies)
                for (const auto [offset, weight] : read)
                    add_scaled(source + offset, static_cast<T>(row_weight * weight), channels, pixel);
            else if (read.empty())
                std::fill_n(pixel, channels, 0);
            else
                std::copy_n(source + read.front().offset, channels, pixel);
        }
    }
}

void IndexMapOp::Table::apply(const TensorView& source, const TensorView& result) const {
    const Index line_size = Index{map.line_length()} * map.channels;
    const Index lines = map.result_pixels() / map.line_length();
    const Index image_size = Index{map.source_pixels()} * map.channels;
    with_scalar_of(source, [&]<class T>(T) {
        const T* const images = source.values<T>().data();
        T* const results = result.values<T>().data();
        parallel_for(result.size() / line_size, line_size * map.most_taps(map.rows) * map.most_taps(map.columns),
                     [&](Index begin, Index end) {
                         for (Index line = begin; line < end; ++line)
                             gather_line(images + line / lines * image_size, static_cast<int>(line % lines),
                                         results + line * line_size);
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
