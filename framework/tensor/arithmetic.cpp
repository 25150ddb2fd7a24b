#include <lamina/framework/core/fail.h>
#include <lamina/framework/tensor/arithmetic.h>

#include <algorithm>
#include <numeric>

namespace lamina {

void add_to(const TensorView& destination, const TensorView& source, Blend blend) {
    const Shape& to = destination.shape;
    const Shape& from = source.shape;
    const auto fits = [](Index extent, Index target) { return extent == target || extent == 1; };
    if (from.rank() > to.rank() || !std::equal(from.begin(), from.end(), to.end() - from.rank(), fits))
        fail("cannot broadcast {} to {}", to_string(from), to_string(to));

    const std::vector<double> values = source.to_vector<double>();
    const std::vector<Index> strides = source.strides();
    std::vector<double> sums = blend.beta == 0 ? std::vector<double>(to.size()) : destination.to_vector<double>();
    for (Index i = 0; i < to.size(); ++i) {
        Index offset = 0;
        Index rest = i;
        for (size_t axis = from.rank(); axis-- > 0;) {
            const Index extent = to[axis + to.rank() - from.rank()];
            offset += rest % extent % from[axis] * strides[axis];
            rest /= extent;
        }
        sums[i] = blend.alpha * values[offset] + blend.beta * sums[i];
    }
    copy(TensorView::of(sums.data(), to), destination);
}

Tensor to_layout(const TensorView& source, Layout layout) {
    std::vector<size_t> axes(source.shape.rank());
    std::iota(axes.begin(), axes.end(), 0);
    if (layout != source.layout && axes.size() > 2)
        std::rotate(axes.begin() + 1, layout == Layout::ChannelsLast ? axes.begin() + 2 : axes.end() - 1, axes.end());
    Tensor result = Tensor::copy_of(permuted(source, axes), source.type, source.device);
    result.layout = layout;
    return result;
}

}  // namespace lamina
