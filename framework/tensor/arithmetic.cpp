#include <lamina/framework/tensor/arithmetic.h>
#include <lamina/framework/tensor/convert.h>
#include <lamina/framework/tensor/strided/loop.h>

namespace lamina {
namespace {

using strided::Formula;

template <class... Sources>
void compute(Formula formula, const Factors& factors, const TensorView& destination, const Sources&... sources) {
    (strided::require_one_layout(destination, sources), ...);
    strided::run({formula,
                  &destination,
                  {&sources...},
                  {.alpha1 = factors.alpha1,
                   .alpha2 = factors.alpha2,
                   .beta = factors.beta,
                   .propagates_nan = (sources.propagates_nan && ...)}});
}

}  // namespace

void fill(const TensorView& destination, double value) {
    if (destination.device != Device::Cpu) {
        compute(Formula::Constant, {.alpha1 = value}, destination);
        return;
    }
    // Converted once, the value only has to be copied.
    std::uint64_t bits = 0;
    const TensorView element{&bits, {}, destination.type};
    converter(DataType::F64, element.type)(&value, element.data, 1, 1);
    add_to(destination, element);
}

void scale(const TensorView& destination, double factor) { add_to(destination, destination, {.alpha = factor}); }

void add_to(const TensorView& destination, const TensorView& source, Blend blend) {
    compute(Formula::Scale, {.alpha1 = blend.alpha, .beta = blend.beta}, destination, source);
}

void add(const TensorView& destination, const TensorView& a, const TensorView& b, Factors factors) {
    compute(Formula::Add, factors, destination, a, b);
}

void multiply(const TensorView& destination, const TensorView& a, const TensorView& b, Factors factors) {
    compute(Formula::Multiply, factors, destination, a, b);
}

void minimum(const TensorView& destination, const TensorView& a, const TensorView& b, Factors factors) {
    compute(Formula::Min, factors, destination, a, b);
}

void maximum(const TensorView& destination, const TensorView& a, const TensorView& b, Factors factors) {
    compute(Formula::Max, factors, destination, a, b);
}

void square_root(const TensorView& destination, const TensorView& a, Factors factors) {
    compute(Formula::Sqrt, factors, destination, a);
}

void complement(const TensorView& destination, const TensorView& a, Factors factors) {
    compute(Formula::Not, factors, destination, a);
}

}  // namespace lamina
