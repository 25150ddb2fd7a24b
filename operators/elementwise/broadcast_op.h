#pragma once

#include <lamina/operators/elementwise/loop_op.h>

namespace lamina {

/// The sum, product, minimum or maximum of two inputs, whose samples are broadcast to one shape.
class BroadcastOp final : public LoopOp {
public:
    /// `formula` is Add, Multiply, Min or Max.
    explicit BroadcastOp(strided::Formula formula) : formula_(formula) {}

    [[nodiscard]] std::string_view type() const override;
    [[nodiscard]] bool keeps_samples_apart(bool /*is_training*/) const override { return true; }
    [[nodiscard]] std::vector<TensorSpec> output_specs() const override { return {{.shape = common_shape_}}; }
    [[nodiscard]] BackwardReads backward_reads() const override { return {.inputs = !adds(), .output = false}; }

    [[nodiscard]] strided::Loop forward_loop(Tensors inputs, TensorRef output) const override;
    void backward_loops(Tensors inputs, TensorRef delta, Tensors input_deltas, const Visit& visit) const override;
    [[nodiscard]] bool passes_delta(size_t input) const override;

protected:
    void configure() override;

private:
    [[nodiscard]] bool adds() const { return formula_ == strided::Formula::Add; }

    /// With axes of extent 1 after the batch, up to the output's rank.
    [[nodiscard]] strided::Operand aligned(TensorRef tensor) const;

    [[nodiscard]] strided::Loop delta_loop(Tensors inputs, TensorRef delta, size_t input, TensorRef input_delta) const;

    strided::Formula formula_;
    Shape common_shape_;
};

}  // namespace lamina
