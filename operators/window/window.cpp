#include <lamina/framework/core/fail.h>
#include <lamina/operators/window/window.h>

namespace lamina {
namespace {

// Leaves room for the sums of WindowAxis in 32 bits.
constexpr Index longest_axis = Index{1} << 28;

Index on_axis(const Axes& axes, size_t axis, const char* name, Index least) {
    if (axes.sizes.size() != 1 && axes.sizes.size() != 2)
        fail("the {} has {} sizes; give one number, or [height, width]", name, axes.sizes.size());
    if (axes[axis] < least || axes[axis] > longest_axis)
        fail("the {} must be from {} to {}, not {}", name, least, longest_axis, axes[axis]);
    return axes[axis];
}

WindowAxis lay_over(const Window& window, const Shape& image, size_t axis) {
    const Index input = on_axis(image[axis], 0, "image's side", 1);
    const Index size = on_axis(window.size, axis, "window", 1);
    const Index stride = on_axis(window.stride, axis, "stride", 1);
    const Index dilation = on_axis(window.dilation, axis, "dilation", 1);
    const Index span = on_axis((size - 1) * dilation + 1, 0, "dilated window", 1);

    const Padding& padding = window.padding;
    if (padding.keeps_size && stride != 1) fail("padding \"same\" needs a stride of 1; give the padding as numbers");
    const Index before = padding.keeps_size ? (span - 1) / 2 : on_axis(padding.before, axis, "padding", 0);
    const Index after = padding.keeps_size ? span / 2 : on_axis(padding.after, axis, "padding", 0);

    const Index travel = before + input + after - span + (window.ceil_mode ? stride - 1 : 0);
    if (travel < 0)
        fail("the window spans {} {}, but the input, shaped {}, has only {} with its padding", span,
             axis == 0 ? "rows" : "columns", to_string(image), before + input + after);
    Index output = travel / stride + 1;
    // Ceil mode adds no window that would start beyond the input.
    if (window.ceil_mode && (output - 1) * stride >= before + input) --output;

    const auto narrow = [](Index value) { return static_cast<int>(value); };
    return {narrow(input), narrow(size),     narrow(stride), narrow(before),
            narrow(after), narrow(dilation), narrow(output)};
}

}  // namespace

void Window::fields(Fields& fields) {
    fields.required("window", size, positive_count);
    fields.optional("stride", stride, positive_count);
    fields.optional("padding", padding);
    fields.optional("dilation", dilation, positive_count);
    fields.optional("ceil_mode", ceil_mode);
}

WindowGeometry Window::over(const Shape& image) const {
    if (image.rank() != 3) fail("needs an image shaped [height, width, channels], but is given {}", to_string(image));
    return {lay_over(*this, image, 0), lay_over(*this, image, 1)};
}

}  // namespace lamina
