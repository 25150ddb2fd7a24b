#pragma once

#include <lamina/operators/elementwise/loop_op.h>

namespace lamina {

/// The products of the matrices in the last two axes of two inputs, whose other axes agree.
class MatmulOp final : public LoopOp {
public:
    [[nodiscard]] std::string_view type() const override { return "matmul"; }
    [[nodiscard]] std::vector<TensorSpec> output_specs() const override;
    [[nodiscard]] BackwardReads backward_reads() const override { return {.output = false}; }
    [[nodiscard]] bool keeps_samples_apart(bool /*is_training*/) const override { return true; }

    [[nodiscard]] strided::Loop forward_loop(Tensors inputs, TensorRef output) const override;
    void backward_loops(Tensors inputs, TensorRef delta, Tensors input_deltas, const Visit& visit) const override;

protected:
    void configure() override;

private:
    /// Of a loop over [matrices, rows, depth, columns], each operand lacks one axis.
    enum class Lacking : std::uint8_t { Rows, Depth, Columns };
    [[nodiscard]] strided::Operand operand(TensorRef tensor, Lacking axis) const;

    std::array<Index, 3> extents_{};
};

}  // namespace lamina
