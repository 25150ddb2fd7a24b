#include <lamina/framework/core/fail.h>
#include <lamina/operators/window/window.h>

#include <algorithm>
#include <array>

namespace lamina {
namespace {

// Leaves room for the sums of WindowAxis in 32 bits.
constexpr Index longest_axis = Index{1} << 28;

constexpr std::array all_axes{&WindowGeometry::planes, &WindowGeometry::rows, &WindowGeometry::columns};

auto axes_of(Index rank) { return std::span(all_axes).last(rank); }

/// One of the axes along which a window slides.
struct Axis {
    Index position;
    Index rank;

    [[nodiscard]] const char* cells() const {
        return rank == 1 ? "steps" : std::array{"planes", "rows", "columns"}.at(3 - rank + position);
    }

    /// This axis's entry in a setting.
    [[nodiscard]] int of(const Axes& setting, const char* name, Index least) const {
        if (setting.sizes.size() != 1 && std::ssize(setting.sizes) != rank)
            fail("the {} has {} sizes; give one number{}", name, setting.sizes.size(),
                 std::array{"", ", or [height, width]", ", or [depth, height, width]"}.at(rank - 1));
        const Index value = setting[position];
        if (value < least || value > longest_axis)
            fail("the {} must be from {} to {}, not {}", name, least, longest_axis, value);
        return static_cast<int>(value);
    }
};

/// The geometry whose axes `make(axis, the image's side)` gives.
template <class Make>
WindowGeometry for_each_axis(const Shape& image, Index rank, const Make& make) {
    if (rank < 1 || rank > 3) fail("a window slides along 1, 2 or 3 axes, not {}", rank);
    constexpr std::array inputs{"a sequence shaped [length, channels]", "an image shaped [height, width, channels]",
                                "a volume shaped [depth, height, width, channels]"};
    if (static_cast<Index>(image.rank()) != rank + 1)
        fail("needs {}, but is given {}", inputs.at(rank - 1), to_string(image));

    WindowGeometry geometry{.rank = static_cast<int>(rank)};
    Index taps = 1;
    for (Axis axis{0, rank}; axis.position < rank; ++axis.position) {
        WindowAxis& made = geometry.*axes_of(rank)[axis.position];
        made = make(axis, axis.of(image[axis.position], "input's side", 1));
        taps *= made.size;
        if (taps > max_elements) fail("the window is over the limit of {} elements", max_elements);
    }
    return geometry;
}

/// All but the input and the output.
WindowAxis settings_along(const Window& window, Axis axis) {
    WindowAxis along{.size = axis.of(window.size, "window", 1),
                     .stride = axis.of(window.stride, "stride", 1),
                     .dilation = axis.of(window.dilation, "dilation", 1)};
    const int span = axis.of(Index{along.size - 1} * along.dilation + 1, "dilated window", 1);

    const Padding& padding = window.padding;
    if (padding.keeps_size && along.stride != 1)
        fail("padding \"same\" needs a stride of 1; give the padding as numbers");
    along.before = padding.keeps_size ? (span - 1) / 2 : axis.of(padding.before, "padding", 0);
    along.after = padding.keeps_size ? span / 2 : axis.of(padding.after, "padding", 0);
    return along;
}

/// 0 if there is no room for a window.
int count_windows(const WindowAxis& along, bool ceil_mode) {
    const int travel = along.before + along.input + along.after - along.span() + (ceil_mode ? along.stride - 1 : 0);
    if (travel < 0) return 0;
    const int last = travel / along.stride;
    // Ceil mode adds no window that would start beyond the input.
    return ceil_mode && along.start(last) >= along.input ? last : last + 1;
}

Index least_input(const WindowAxis& along) {
    return Index{along.output - 1} * along.stride + along.span() - along.before - along.after;
}

}  // namespace

void Window::fields(Fields& fields) {
    fields.required("window", size, positive_count);
    fields.optional("stride", stride, positive_count);
    fields.optional("padding", padding);
    fields.optional("dilation", dilation, positive_count);
    fields.optional("ceil_mode", ceil_mode);
    fields.optional("rank", rank, positive_count);
}

WindowGeometry Window::over(const Shape& image) const {
    return for_each_axis(image, rank, [&](Axis axis, int side) {
        WindowAxis along = settings_along(*this, axis);
        along.input = side;
        along.output = count_windows(along, ceil_mode);
        if (along.output == 0)
            fail("the window spans {} {}, but the input, shaped {}, has only {} with its padding", along.span(),
                 axis.cells(), to_string(image), along.before + side + along.after);
        return along;
    });
}

WindowGeometry Window::giving(const Shape& result, const Axes& sides) const {
    if (sides.empty()) return giving_with_extra(result, 0);
    return for_each_axis(result, rank, [&](Axis axis, int side) {
        WindowAxis along = settings_along(*this, axis);
        along.input = axis.of(sides, "size", 1);
        along.output = count_windows(along, ceil_mode);
        if (along.output != side)
            fail("a size of {} {} pools back to {}, but the input, shaped {}, has {}", along.input, axis.cells(),
                 along.output, to_string(result), side);
        return along;
    });
}

WindowGeometry Window::giving_with_extra(const Shape& result, const Axes& extra) const {
    return for_each_axis(result, rank, [&](Axis axis, int side) {
        WindowAxis along = settings_along(*this, axis);
        along.output = side;
        const int added = axis.of(extra, "output padding", 0);
        if (added >= along.stride)
            fail("an output padding of {} must be less than the stride of {}", added, along.stride);
        const Index enlarged = least_input(along) + added;
        if (enlarged < 1) fail("the padding leaves no {} of the output", axis.cells());
        along.input = axis.of(enlarged, "output's side", 1);
        return along;
    });
}

WindowGeometry adaptive_windows(const Shape& image, Index rank, const Axes& sides) {
    return for_each_axis(image, rank,
                         [&](Axis axis, int side) { return WindowAxis::sharing(side, axis.of(sides, "size", 1)); });
}

Shape shape_of(const WindowGeometry& geometry, int WindowAxis::* size, Index channels) {
    std::vector<Index> extents;
    for (const auto axis : axes_of(geometry.rank)) extents.push_back(geometry.*axis.*size);
    extents.push_back(channels);
    return Shape(extents);
}

bool looks_ahead(const WindowGeometry& geometry, bool transposed) {
    const WindowAxis& axis = geometry.columns;
    return geometry.rank == 1 && axis.input == axis.output && (transposed ? axis.before : axis.after) > 0;
}

LibraryWindow::LibraryWindow(const WindowGeometry& geometry) : geometry_(geometry) {
    geometry_.rank = std::max(geometry.rank, 2);
}

std::vector<std::int64_t> LibraryWindow::each(int WindowAxis::* size) const {
    std::vector<std::int64_t> sizes;
    for (const auto axis : axes_of(rank())) sizes.push_back(geometry_.*axis.*size);
    return sizes;
}

Shape LibraryWindow::shape(const Shape& tensor, int WindowAxis::* size) const {
    return shape_of(geometry_, size, tensor.back()).batched(tensor[0]);
}

}  // namespace lamina
