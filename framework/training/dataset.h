#pragma once

#include <lamina/framework/tensor/tensor.h>

#include <utility>
#include <vector>

namespace lamina {

class Criterion;
class Loss;
class Network;

/// Samples in host memory, along each tensor's first axis, in the type in which they were stored.
struct Dataset {
    struct Input {
        Tensor values;
        double scale = 1;  ///< Applied as each batch is gathered, so that images can stay bytes.
    };

    std::vector<Input> inputs;    ///< In the order of the network's inputs.
    Tensor targets;               ///< Class numbers or values; empty when there are none.
    NamedTensors output_targets;  ///< For several losses: the targets of each, under its output's name.

    Dataset() = default;
    explicit Dataset(Tensor input, Tensor target = {}) : inputs{{std::move(input)}}, targets(std::move(target)) {}

    [[nodiscard]] Index size() const;

    /// Those under the name of the loss's output or, if it is the only loss, `targets`. Empty if there are none.
    [[nodiscard]] Tensor targets_of(const Loss& loss, const Criterion& criterion) const;

    /// Throws, naming the input or sample, on an empty set, a shape that does not suit the network or a value that is
    /// not finite; and, given a loss, on missing targets or a label out of range.
    void check(const Network& network, const Criterion* criterion = nullptr) const;
    void check_targets(const Criterion& criterion) const;
};

/// The size of a batch with one tensor for each input of the network. Throws unless the shapes suit it: a sample may
/// differ from its input by axes of one element, or by being flat.
Index count_samples(std::span<const TensorView> inputs, const Network& network);

/// Whether values shaped `given` can stand for values shaped `wanted`, by that rule.
bool fits(const Shape& given, const Shape& wanted);

void require_channels_last(const TensorView& tensor);

/// Throws, naming the sample, if a host tensor holds NaN, an infinity, or a value that would become one in fp32.
void require_finite(const TensorView& samples);

}  // namespace lamina
