#pragma once

#include <lamina/framework/operator/pointwise_operator.h>

namespace lamina {

/// In training, zeroes each element with probability `rate` and scales the rest to keep the mean.
/// The mask is never stored: the backward pass draws the same numbers again.
class DropoutOp final : public PointwiseOperator {
public:
    explicit DropoutOp(double rate = 0.5) : rate_(rate) {}

    [[nodiscard]] std::string_view type() const override { return "dropout"; }
    [[nodiscard]] BackwardReads backward_reads() const override { return {.inputs = false, .output = false}; }
    [[nodiscard]] bool is_random() const override { return true; }
    [[nodiscard]] Symbol value(const Operands& x) const override { return masked(x.input(), x); }
    [[nodiscard]] Symbol input_delta(const Operands& x, size_t /*input*/) const override { return masked(x.delta, x); }

protected:
    void fields(Fields& fields) override { fields.required("rate", rate_, fraction); }

private:
    [[nodiscard]] Symbol masked(const Symbol& values, const Operands& x) const {
        if (!x.is_training || rate_ == 0) return values;
        return values * where(x.random < rate_, 0, rate_ < 1 ? 1 / (1 - rate_) : 0);
    }

    double rate_;
};

}  // namespace lamina
