#pragma once

#include <lamina/operators/elementwise/loop_op.h>

namespace lamina {

/// Axis i of a sample's result is its axis `axes[i]`.
class TransposeOp final : public LoopOp {
public:
    explicit TransposeOp(Axes axes) : axes_(std::move(axes)) {}

    [[nodiscard]] const Axes& axes() const { return axes_; }

    [[nodiscard]] std::string_view type() const override { return "transpose"; }
    [[nodiscard]] bool keeps_samples_apart(bool /*is_training*/) const override { return true; }
    [[nodiscard]] std::vector<TensorSpec> output_specs() const override { return {{.shape = result_shape_}}; }
    [[nodiscard]] BackwardReads backward_reads() const override { return {.inputs = false, .output = false}; }

    [[nodiscard]] strided::Loop forward_loop(Tensors inputs, TensorRef output) const override;
    void backward_loops(Tensors inputs, TensorRef delta, Tensors input_deltas, const Visit& visit) const override;

protected:
    void fields(Fields& fields) override { fields.required("axes", axes_, non_negative); }
    void configure() override;

private:
    Axes axes_;
    Shape result_shape_;

    // These count the batch as axis 0.
    std::vector<size_t> order_;
    std::vector<size_t> inverse_;
};

}  // namespace lamina
