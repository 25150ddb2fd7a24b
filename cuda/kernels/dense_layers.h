#pragma once

// The host's side of cuda/device/dense_layers.cuh.

#include <lamina/cuda/kernels/formula_printer.h>
#include <lamina/framework/kernel/kernel.h>

#include <span>

namespace lamina::cuda {

inline constexpr Index tile_side = 16;

inline Index tiles_of(Index width) { return divide_up(width, tile_side); }
inline Index pitch_bytes(Index width, DataType type) { return tiles_of(width) * tile_side * size_of(type) + 16; }

/// Formulas for one element, whose input and result are in registers.
struct DenseFormulas {
    SweepProgram program{Sweep{}};
    FormulaLayout layout{};

    /// Whether they touch no elements in memory but those of `other`.
    [[nodiscard]] bool is_self_contained(TensorRef other = nullptr) const;
};

/// No less than the size of the formulas' `Channel`.
Index channel_bytes(const DenseFormulas& formulas);

using Nodes = std::span<const Node>;

template <class Op>
bool is(const Node& node) {
    return dynamic_cast<const Op*>(node.op) != nullptr;
}

/// Whether each element of the only output depends on the same element of the inputs alone.
bool is_elementwise(const Node& node);

/// Removes from the front of `nodes` those that belong.
Nodes take_while(Nodes& nodes, bool (*belongs)(const Node&));

/// Such as "product + bias + relu".
std::string types_of(Nodes nodes);

}  // namespace lamina::cuda
