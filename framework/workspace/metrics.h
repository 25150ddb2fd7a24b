#pragma once

#include <lamina/framework/core/index.h>

#include <optional>

namespace lamina {

/// Means over samples, so a short batch counts for no more than its size.
struct Metrics {
    Index samples = 0;
    double loss = 0;
    std::optional<double> accuracy{};  ///< For classes.
    std::optional<double> r2{};        ///< For values, from `evaluate`; several outputs are weighted by variance.
};

}  // namespace lamina
