#pragma once

#include <lamina/framework/tensor/strided/host_tiles.h>

namespace lamina::strided {

/// Calls `action` with a value of the type that the loop's arithmetic is done in.
template <class Action>
decltype(auto) with_arithmetic_type(const Loop& loop, const Action& action) {
    const DataType type = loop.arithmetic_type();
    if (type == DataType::F32) return action(float{});
    if (type == DataType::F64) return action(double{});
    return type == DataType::I64 ? action(std::int64_t{}) : action(std::uint64_t{});
}

/// One thread's way to evaluate a loop's formula.
class TileFormula {
public:
    explicit TileFormula(const Loop& loop);

    /// The type of the values: the arithmetic type, or bf16 if all the tensors have it and nothing is folded, or
    /// if it is folded as it is.
    [[nodiscard]] static DataType result_type(const Loop& loop);

    /// The values, either in `room` or, if the formula only copies, where they are already. They are blended
    /// with `old` unless that is null. Also writes the tile of the loop's mirror.
    const void* evaluate(const Tile& tile, void* room, const void* old = nullptr);

    using Inputs = std::array<TileRows, max_operands>;  ///< The old output, then the inputs.
    using Function = void (*)(const Constants&, const Inputs&, const Tile&, void* results);

private:
    TileFormula(const Loop& loop, DataType input_type);

    const Loop& loop_;
    Function function_;  // Null if the inputs are the values.
    std::array<TilePort, max_operands - 1> inputs_;
    TilePort mirror_;
};

}  // namespace lamina::strided
