#pragma once

#include <lamina/framework/core/execution.h>
#include <lamina/framework/core/shape.h>
#include <lamina/framework/tensor/data_type.h>

#include <string>
#include <vector>

namespace lamina {

/// An element type as operators state it, before the precision is known.
enum class Element : std::uint8_t {
    Compute,  ///< The precision's own type: activations, and the weights of products.
    Wide,     ///< At least fp32: sums, statistics and per-channel parameters.
    UInt8,
    Int32,
};

DataType resolve(Element element, Precision precision);

/// On the CPU, bf16 rounds only the operands of products, and tensors stay in fp32.
DataType resolve(Element element, const Execution& execution);

/// Uniform in [center - radius, center + radius).
struct Initializer {
    double center = 0;
    double radius = 0;

    static Initializer constant(double value) { return {.center = value}; }

    /// Within 1 / sqrt(fan_in) of zero, PyTorch's default for weights and biases.
    static Initializer for_fan_in(Index fan_in);
};

/// A tensor that an operator needs: a parameter, a state or an output.
struct TensorSpec {
    std::string name{};
    Shape shape{};
    Element type = Element::Compute;
    Initializer initializer{};
    bool per_sample = true;            ///< For outputs: whether the batch is put in front of `shape`.
    std::vector<size_t> saved_axes{};  ///< The order of the axes in files, if not that in memory.
    bool may_be_mask = false;  ///< For a frozen parameter: whether infinities in it are meant, and no divergence.
};

}  // namespace lamina
