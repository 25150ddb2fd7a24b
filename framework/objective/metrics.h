#pragma once

#include <lamina/framework/core/index.h>

#include <optional>
#include <string>
#include <vector>

namespace lamina {

/// As if all the samples were one batch, so a short batch counts for no more than its size.
struct Metrics {
    struct Output {
        std::string name;
        double loss = 0;  ///< Before its weight.
        std::optional<double> accuracy{};
        std::optional<double> r2{};
    };

    Index samples = 0;
    double loss = 0;                   ///< The weighted sum of the losses, without the penalties.
    std::optional<double> accuracy{};  ///< For classes and probabilities.
    std::optional<double> r2{};        ///< For values, from `evaluate`; a sample's values are weighted by variance.
    std::vector<Output> outputs{};  ///< With several losses, each one's figures; `accuracy` and `r2` are then absent.

    // With regularization, of the weights that the last update started from.
    std::optional<double> l1_penalty{};
    std::optional<double> l2_penalty{};
};

}  // namespace lamina
