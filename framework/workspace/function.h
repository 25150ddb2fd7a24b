#pragma once

#include <lamina/framework/tensor/arithmetic.h>
#include <lamina/framework/workspace/back_propagation.h>

#include <memory>
#include <span>
#include <vector>

namespace lamina {

/// A layer, or a graph with one output, applied to the caller's own tensors, forward and backward.
///
/// It works directly on tensors that have its device and type and are channels-last, and converts any others. On the
/// GPU it does not wait, and is in order with the calling thread's other operations on tensors.
class Function {
public:
    /// Takes the shape of one sample of each input, channels last.
    Function(const LayerDefinition& layer, const std::vector<Shape>& sample_shapes, const Execution& execution = {});
    explicit Function(Graph graph, const Execution& execution = {});

    /// For a batch of that size, channels last. Allocates no tensor.
    [[nodiscard]] Shape output_shape(Index samples) const;

    /// After Mode::Training, the inputs and the output must stay as they are until `backward`.
    void forward(std::span<const TensorView> inputs, const TensorView& output, Blend blend = {},
                 Mode mode = Mode::Inference);
    void forward(const TensorView& input, const TensorView& output, Blend blend = {}, Mode mode = Mode::Inference) {
        forward({&input, 1}, output, blend, mode);
    }

    /// The same into a new tensor of the function's device and type, in the first input's layout.
    Tensor operator()(std::span<const TensorView> inputs, Mode mode = Mode::Inference);
    Tensor operator()(const TensorView& input, Mode mode = Mode::Inference) { return (*this)({&input, 1}, mode); }

    /// Blends the gradient of each input into `input_deltas`, skipping empty ones. It includes the forward pass's
    /// alpha. What the output held before that pass has the gradient beta * output_delta, which `add_to` can add.
    void backward(const TensorView& output_delta, std::span<const TensorView> input_deltas, Blend blend = {});
    void backward(const TensorView& output_delta, const TensorView& input_delta, Blend blend = {}) {
        backward(output_delta, {&input_delta, 1}, blend);
    }

    /// Of the parameters, from the last `backward`.
    [[nodiscard]] NamedTensors get_gradients() const;

    [[nodiscard]] Network& network() { return network_; }

private:
    /// Lets the plan work on `tensor` itself in place of `port`, if it can.
    bool lend(TensorRef port, const TensorView& tensor);
    void supply(TensorRef port, const TensorView& tensor, double factor = 1);

    Network network_;
    ForwardPropagation forward_;
    std::unique_ptr<BackPropagation> backward_;  // Made by the first training pass.
    Plan* plan_ = nullptr;
    double forward_alpha_ = 1;
    Tensor result_;                 // The last that `operator()` made, which the backward pass may read.
    std::vector<TensorRef> taken_;  // The ports whose memory has been settled in this call.
};

}  // namespace lamina
