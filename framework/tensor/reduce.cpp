#include <lamina/framework/core/fail.h>
#include <lamina/framework/tensor/reduce.h>
#include <lamina/framework/tensor/strided/loop.h>

namespace lamina {
namespace {

using strided::Fold;
using strided::Formula;

std::pair<Formula, Fold> recipe_for(Statistic statistic) {
    switch (statistic) {
        case Statistic::Sum: return {Formula::Copy, Fold::Sum};
        case Statistic::Mean: return {Formula::Copy, Fold::Mean};
        case Statistic::Min: return {Formula::Copy, Fold::Min};
        case Statistic::Max: return {Formula::Copy, Fold::Max};
        case Statistic::Product: return {Formula::Copy, Fold::Product};
        case Statistic::L1Norm: return {Formula::Abs, Fold::Sum};
        case Statistic::L2Norm: return {Formula::Copy, Fold::Norm};
        case Statistic::ArgMax: return {Formula::Copy, Fold::ArgMax};
    }
    fail("unknown statistic");
}

DataType result_type(DataType source, Fold fold) {
    if (fold == Fold::ArgMax) return DataType::I64;
    if (is_floating(source) || fold == Fold::Min || fold == Fold::Max) return source;
    if (!suits_integers(fold)) return DataType::F64;
    return source == DataType::U64 ? source : DataType::I64;
}

}  // namespace

void reduce_to(const TensorView& destination, const TensorView& source, Statistic statistic, Blend blend) {
    strided::require_one_layout(destination, source);
    const auto [formula, fold] = recipe_for(statistic);
    const strided::Loop loop(formula, &destination, {&source},
                             {.alpha = blend.alpha, .beta = blend.beta, .propagates_nan = source.propagates_nan}, fold);

    const Index count = loop.folded().size();
    if (count == 0 && (fold == Fold::Min || fold == Fold::Max || fold == Fold::ArgMax))
        fail("an empty axis of {} has no minimum or maximum", to_string(source.shape));
    if (fold == Fold::ArgMax) {
        if (blend.alpha != 1 || blend.beta != 0) fail("the positions of maxima cannot be blended");
        if (destination.type != DataType::I64 && destination.type != DataType::I32)
            fail("the positions of maxima need int64 or int32, not {}", to_string(destination.type));
        if (count > max_elements) fail("cannot find a position among more than {} elements", max_elements);
    }
    strided::run(loop);
}

Tensor reduced(const TensorView& source, Statistic statistic, const std::vector<size_t>& axes) {
    std::vector<Index> extents(source.shape.begin(), source.shape.end());
    if (axes.empty()) extents.assign(extents.size(), 1);
    for (const size_t axis : axes) {
        if (axis >= extents.size()) fail("a tensor shaped {} has no axis {}", to_string(source.shape), axis);
        extents[axis] = 1;
    }

    TensorView model = source;
    model.shape = Shape(extents);
    model.type = result_type(source.type, recipe_for(statistic).second);
    Tensor result = Tensor::uninitialized_like(model);
    reduce_to(result, source, statistic);
    return result;
}

}  // namespace lamina
