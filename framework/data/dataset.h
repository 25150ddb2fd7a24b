#pragma once

#include <lamina/framework/core/numbers.h>
#include <lamina/framework/tensor/tensor.h>

#include <functional>
#include <optional>
#include <utility>
#include <vector>

namespace lamina {

class Criterion;
class Loss;
class Network;

/// What is done to pictures, stored as bytes with up to four channels, as each batch is gathered on the device.
struct PictureTransform {
    // A scaled value becomes (value - mean) / deviation.
    Numbers mean = 0.0;
    Numbers deviation = 1.0;

    // Augmentation, which only training applies. It is drawn anew for each sample in each epoch.
    bool flip = false;  ///< Mirrors half of the pictures from left to right.
    double crop = 0;    ///< Moves the frame by up to this share of each side, below 1. The edges reflect.

    /// Throws if a value is out of range, or if a list does not suit the number of channels.
    void check(Index channels) const;
};

/// Samples in host memory, along each tensor's first axis, in the type in which they were stored.
struct Dataset {
    /// Writes the sample of the given number into a host tensor shaped [1, ...]. Several threads call it at once.
    using Reader = std::function<void(Index sample, const TensorView& destination)>;

    struct Input {
        Tensor values;
        double scale = 1;  ///< Applied as each batch is gathered, so that images can stay bytes.
        std::optional<PictureTransform> pictures{};
        Reader read{};  ///< If set, the samples are streamed, and `values` has their shape and type but no data.

        /// For data larger than memory: each sample is read when a batch needs it.
        static Input streamed(const Shape& shape, DataType type, Reader read);

        /// Copies a sample, whether streamed or not, into a host tensor of its type.
        void read_sample(Index sample, const TensorView& destination) const;

        /// The same input, streamed from where it lies.
        [[nodiscard]] Input as_stream() const;
    };

    std::vector<Input> inputs;    ///< In the order of the network's inputs.
    Tensor targets;               ///< Class numbers or values; empty when there are none.
    NamedTensors output_targets;  ///< For several losses: the targets of each, under its output's name.

    Dataset() = default;
    explicit Dataset(Tensor input, Tensor target = {}) : inputs{{std::move(input)}}, targets(std::move(target)) {}

    [[nodiscard]] Index size() const;

    /// A copy of one sample's inputs, in memory, without targets.
    [[nodiscard]] Dataset sample(Index number) const;

    /// Those under the name of the loss's output or, if it is the only loss, `targets`. Empty if there are none.
    [[nodiscard]] Tensor targets_of(const Loss& loss, const Criterion& criterion) const;

    /// Throws, naming the input or sample, on an empty set, a shape that does not suit the network or a value that is
    /// not finite; and, given a loss, on missing targets or a label out of range.
    void check(const Network& network, const Criterion* criterion = nullptr) const;
    void check_targets(const Criterion& criterion) const;
};

}  // namespace lamina
