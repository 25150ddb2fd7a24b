#include "support/compare.h"

#include <lamina/framework/core/error.h>

#include <cmath>
#include <limits>

namespace lamina::test {

double relative_error(const TensorView& actual, const TensorView& expected) {
    constexpr double infinity = std::numeric_limits<double>::infinity();
    if (actual.shape != expected.shape) return infinity;

    const std::vector<double> values = actual.to_vector<double>();
    const std::vector<double> wanted = expected.to_vector<double>();
    double error = 0;
    double size = 0;
    for (size_t i = 0; i < values.size(); ++i) {
        if (std::isfinite(values[i]) && std::isfinite(wanted[i])) {
            error += (values[i] - wanted[i]) * (values[i] - wanted[i]);
            size += wanted[i] * wanted[i];
        } else if (values[i] != wanted[i] && !(std::isnan(values[i]) && std::isnan(wanted[i]))) {
            return infinity;
        }
    }
    return error == 0 ? 0 : std::sqrt(error / size);
}

// Some tens of roundings for the wide types, and a few for those that keep 11 and 8 bits.
double tolerance(Precision precision) {
    switch (precision) {
        case Precision::Fp64: return 1e-12;
        case Precision::Fp16:
        case Precision::Tf32: return 3e-3;
        case Precision::Bf16: return 2e-2;
        default: return 2e-5;
    }
}

const Tensor& named(const NamedTensors& tensors, const std::string& name) {
    for (const NamedTensor& candidate : tensors)
        if (candidate.name == name) return candidate.tensor;
    throw Error("there is no tensor named " + name);
}

NamedTensors with_prefix(const NamedTensors& tensors, const std::string& prefix) {
    NamedTensors found;
    for (const auto& [name, tensor] : tensors)
        if (name.starts_with(prefix)) found.push_back({name.substr(prefix.size()), tensor});
    return found;
}

}  // namespace lamina::test
