#pragma once

#include <lamina/framework/core/definition.h>
#include <lamina/framework/objective/rate_schedule.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace lamina {

/// How a loss's terms become one number.
enum class Reduction : std::uint8_t { Mean, Sum };

struct OutputLoss {
    std::string output;  ///< Empty for the only output of a network.
    LossDefinition loss;
    double weight = 1;
};

/// One loss, as `CrossEntropy{}`, or one for each of several outputs, whose weighted sum is minimised, as
/// `{{"kind", CrossEntropy{}}, {"size", Huber{}, 0.5}}`.
struct Losses : std::vector<OutputLoss> {
    Losses() = default;
    Losses(std::initializer_list<OutputLoss> losses) : vector(losses) {}
    Losses(const std::optional<LossDefinition>& loss) {
        if (loss) push_back({"", *loss});
    }
    Losses(const LossDefinition& loss) : Losses(std::optional(loss)) {}

    template <SettingsFor<Loss> Settings>
    Losses(const Settings& loss) : Losses(LossDefinition(loss)) {}

    static Losses from_JSON(const Json& json, const std::string& path = {});
    [[nodiscard]] Json to_JSON() const;
};

/// Before the optimizer sees a gradient g, it becomes g / batch_divisor + l1 sign(w) + l2 w.
struct Regularization {
    double l1 = 0;
    double l2 = 0;
    double batch_divisor = 1;

    void fields(Fields& fields);
    bool operator==(const Regularization&) const = default;
};

/// Limits on the gradient, before the penalties join it. Zero means none.
struct Clipping {
    double norm = 0;   ///< Of all the gradients as one vector, which is scaled down to it.
    double value = 0;  ///< Of each element's magnitude, after that.

    void fields(Fields& fields);
    bool operator==(const Clipping&) const = default;
};

/// Deltas are multiplied by a scale, so that small ones survive in fp16. A step whose gradients are not finite is
/// skipped, and the scale backs off; after `growth_interval` good steps in a row it grows.
struct LossScaling {
    double initial_scale = 65536;
    double growth_factor = 2;
    double backoff_factor = 0.5;
    Index growth_interval = 2000;

    void fields(Fields& fields);
};

/// What a BackPropagation computes.
struct Objective {
    Losses loss{};                                   ///< Without one, the caller supplies the outputs' deltas.
    std::optional<OptimizerDefinition> optimizer{};  ///< Without one, there is no `update`.
    bool input_deltas = false;                       ///< Whether to carry the gradient to the network's inputs.
    bool by_sample = false;  ///< Whether the caller weights each sample's loss in the backward pass.
    Regularization regularization{};
    double gradient_retention = 0;  ///< The share of each step's gradient that is added to the next one's.

    /// Without this, fp16 with an optimizer gets the defaults, and nothing else is scaled.
    std::optional<LossScaling> loss_scaling{};

    RateSchedule schedule{};  ///< Needs `BackPropagation::begin_run`.
    Clipping clipping{};
    Index accumulation = 1;  ///< How many batches make one update.

    /// Throws if a value is out of range.
    void check() const;
};

}  // namespace lamina
