#pragma once

#include <lamina/framework/core/fields.h>

#include <cstdint>

namespace lamina {

class Symbol;

/// What multiplies the optimizer's learning rate in the course of a run.
struct RateSchedule {
    enum class Type : std::uint8_t {
        Constant,
        Step,      ///< Multiplies the rate by `step_factor` after every `step_epochs`.
        Cosine,    ///< Falls to `final_factor` along half a cosine.
        OneCycle,  ///< Rises from 1/25 and falls to 1/250,000, along cosines. The rise takes 30% without a warm-up.
    };

    Type type = Type::Constant;
    double warmup_epochs = 0;  ///< The rate first rises to its full value, in a line.
    double step_epochs = 10;
    double step_factor = 0.1;
    double final_factor = 0;

    void fields(Fields& fields);
    bool operator==(const RateSchedule&) const = default;

    /// The factor after `done` updates, as a formula that is evaluated with `digits` binary digits.
    [[nodiscard]] Symbol factor(const Symbol& done, const Symbol& per_epoch, const Symbol& epochs, int digits) const;
};

}  // namespace lamina
