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

/// One thread's way to evaluate a loop's formula, in its arithmetic type.
class TileFormula {
public:
    explicit TileFormula(const Loop& loop);

    /// The values, either in `room` or, if the formula only copies, where they are already.
    const void* evaluate(const Tile& tile, void* room);

    using Inputs = std::array<const void*, max_operands - 1>;
    using Function = void (*)(const Constants&, const Inputs&, const Tile&, void* results);

private:
    TileFormula(const Loop& loop, DataType type);

    const Loop& loop_;
    Function function_;
    std::array<TilePort, max_operands - 1> inputs_;
};

/// One thread's way to blend results of `type` into a loop's output.
class TileOutput {
public:
    TileOutput(const Loop& loop, DataType type);

    void* room_for(const Tile& tile) { return loop_.blends() ? &results_ : port_.room_for(tile); }
    void write(const Tile& tile, const void* results);

private:
    const Loop& loop_;
    TilePort port_;
    TileBuffer results_;
};

}  // namespace lamina::strided
