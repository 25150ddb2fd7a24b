#pragma once

#include <lamina/operators/elementwise/loop_op.h>

namespace lamina {

/// Zeros of that shape for each sample of its input, whose values do not matter.
class ZerosOp final : public LoopOp {
public:
    explicit ZerosOp(const Shape& shape = {1}) : shape_(shape) {}

    [[nodiscard]] std::string_view type() const override { return "zeros"; }
    [[nodiscard]] std::vector<TensorSpec> output_specs() const override { return {{.shape = shape_}}; }
    [[nodiscard]] BackwardReads backward_reads() const override { return {.inputs = false, .output = false}; }
    [[nodiscard]] bool keeps_samples_apart(bool /*is_training*/) const override { return true; }

    [[nodiscard]] strided::Loop forward_loop(Tensors /*inputs*/, TensorRef output) const override {
        return clearing(output);
    }
    void backward_loops(Tensors /*inputs*/, TensorRef /*delta*/, Tensors input_deltas,
                        const Visit& visit) const override {
        if (input_deltas[0]) visit(clearing(input_deltas[0]));
    }

protected:
    void fields(Fields& fields) override { fields.required("shape", shape_, positive_count); }

private:
    static strided::Loop clearing(TensorRef tensor) { return {strided::Formula::Constant, tensor, {}, {.alpha1 = 0}}; }

    Shape shape_;
};

}  // namespace lamina
