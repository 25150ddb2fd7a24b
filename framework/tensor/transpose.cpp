#include <lamina/framework/core/fail.h>
#include <lamina/framework/tensor/strided/loop.h>
#include <lamina/framework/tensor/transpose.h>

#include <algorithm>
#include <numeric>

namespace lamina {

void transpose_to(const TensorView& destination, const TensorView& source, std::span<const size_t> axes, Blend blend) {
    const strided::Operand input = strided::Operand(&source).permuted(axes);
    if (input.shape != destination.shape)
        fail("transposing {} gives {}, not {}", to_string(source.shape), to_string(input.shape),
             to_string(destination.shape));
    strided::run({strided::Formula::Scale, &destination, {input}, {.alpha1 = blend.alpha, .beta = blend.beta}});
}

Tensor transposed(const TensorView& source, const std::vector<size_t>& axes) {
    TensorView model = source;
    model.shape = strided::Operand(&source).permuted(axes).shape;
    model.layout = Layout::ChannelsLast;
    Tensor result = Tensor::uninitialized_like(model);
    transpose_to(result, source, axes);
    return result;
}

Tensor permuted(const TensorView& source, std::span<const size_t> axes) {
    if (source.device != Device::Cpu) return permuted(Tensor::copy_of(source, source.type), axes);
    return transposed(source, {axes.begin(), axes.end()});
}

Tensor to_layout(const TensorView& source, Layout layout) {
    std::vector<size_t> axes(source.shape.rank());
    std::iota(axes.begin(), axes.end(), 0);
    if (layout != source.layout && axes.size() > 2)
        std::rotate(axes.begin() + 1, layout == Layout::ChannelsLast ? axes.begin() + 2 : axes.end() - 1, axes.end());
    Tensor result = transposed(source, axes);
    result.layout = layout;
    return result;
}

}  // namespace lamina
