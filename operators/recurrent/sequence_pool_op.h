#pragma once

#include <lamina/framework/operator/operator.h>
#include <lamina/operators/pooling/pool_method.h>

namespace lamina {

/// Each channel's average or maximum over the steps within a sequence's length, which is the second input. An empty
/// sequence gives zeros.
class SequencePoolOp final : public Operator {
public:
    /// Its position among the outputs.
    static constexpr size_t winners = 1;

    explicit SequencePoolOp(PoolMethod method = PoolMethod::Average) : method_(method) {}

    [[nodiscard]] bool is_max() const { return method_ == PoolMethod::Max; }

    [[nodiscard]] std::string_view type() const override { return "sequence_pool"; }
    [[nodiscard]] bool keeps_samples_apart(bool /*is_training*/) const override { return true; }
    [[nodiscard]] std::optional<IntegerRange> integers(size_t input) const override;
    [[nodiscard]] std::vector<TensorSpec> output_specs() const override;
    [[nodiscard]] BackwardReads backward_reads() const override { return {.output = false}; }

    void forward_propagate(ForwardPropagation& forward, size_t layer, bool is_training) const override;
    void back_propagate(ForwardPropagation& forward, BackPropagation& backward, size_t layer) const override;

protected:
    void fields(Fields& fields) override;
    void configure() override;

private:
    PoolMethod method_;
};

}  // namespace lamina
