#include <lamina/serialization/onnx/import/matrix_stack.h>

#include <algorithm>

namespace lamina::onnx::importing {

MatrixStack::MatrixStack(Builder& builder, const Value& model) : builder_(builder), leading_(model.extents()) {
    leading_.resize(model.rank() - 2);
    Digits digits;
    for (size_t axis = 0; axis < leading_.size(); ++axis)
        std::ranges::copy(model.view.axes[axis], std::back_inserter(digits));
    const auto batch = std::ranges::find_if(digits, &Digit::is_batch);
    if (batch == digits.end() && builder.batch() > 1) throw MixesSamples();
    before_ = product(extents_of({digits.begin(), batch}));
    after_ = product(leading_) / before_ / builder.batch();
}

Value MatrixStack::by_sample(const Value& x) const {
    const Index rows = x.extent(x.rank() - 2);
    const Index columns = x.extent(x.rank() - 1);
    const Value split = builder_.reshape(x, {before_, builder_.batch(), after_, rows, columns});
    return builder_.reshape(split.transposed({1, 0, 2, 3, 4}), {builder_.batch(), matrices(), rows, columns});
}

Value MatrixStack::restored(const Value& x) const {
    Integers extents = leading_;
    extents.insert(extents.end(), {x.extent(2), x.extent(3)});
    const Value split = builder_.reshape(x, {builder_.batch(), before_, after_, x.extent(2), x.extent(3)});
    return builder_.reshape(split.transposed({1, 0, 2, 3, 4}), extents);
}

}  // namespace lamina::onnx::importing
