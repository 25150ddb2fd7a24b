#pragma once

#include <lamina/framework/workspace/forward_propagation.h>

#include <memory>
#include <span>
#include <vector>

namespace lamina {

/// Predicts from the caller's memory into the caller's memory, for one thread at a time.
///
/// A call may hold any number of samples. It is served by the plans for a few fixed sizes, so neither the number of
/// plans nor the memory grows past a bound. A call that finds its plans made allocates nothing.
class Predictor {
public:
    explicit Predictor(const Network& network);
    explicit Predictor(const Network&& network) = delete;

    /// For a network with one input. `input` holds whole samples, and `output` has room for exactly their first output.
    void predict(std::span<const float> input, std::span<float> output);

    /// Tensors of any type, on the host or on the network's device: one for each of the network's inputs, and one for
    /// each of its first outputs.
    void predict(std::span<const TensorView> inputs, std::span<const TensorView> outputs);
    void predict(const TensorView& input, const TensorView& output) { predict({&input, 1}, {&output, 1}); }

    /// Makes and warms all that calls of up to so many samples need, so that none of them has to.
    void reserve(Index samples);

    /// The most samples that it computes at once.
    [[nodiscard]] Index largest_piece() const { return largest_piece_; }

private:
    void check_outputs(std::span<const TensorView> inputs, std::span<const TensorView> outputs, Index samples) const;

    /// Computes the samples from `first` up to `end`, piece after piece.
    void run(std::span<const TensorView> inputs, std::span<const TensorView> outputs, Index first, Index end);

    /// Among how many of the `slices_` so many samples are shared out, making them if need be. 0 if that does not pay.
    Index slices_for(Index samples);

    void warm(Index samples);

    /// The plan that takes the next piece of so many samples, in place. On the GPU, it may be for more.
    Plan& plan_for(Index samples);

    /// Gives a port `count` samples from `first` on, and zeros for the rest of its batch.
    void supply(Plan& plan, TensorRef port, const TensorView& input, Index first, Index count);

    ForwardPropagation forward_;
    bool is_on_cpu_;
    bool divides_batches_;
    Index largest_piece_;
    std::vector<Shape> output_shapes_;
    Index parameters_;

    // With few weights, each thread takes its own samples through every layer, so none reads another's cache.
    std::vector<std::unique_ptr<Predictor>> slices_;
};

}  // namespace lamina
