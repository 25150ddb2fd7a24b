#include <lamina/framework/tensor/bfloat16.h>
#include <lamina/framework/tensor/strided/host_formula.h>

#include <algorithm>
#include <utility>

namespace lamina::strided {
namespace {

/// Computes in T. `In` and `Out` are T or, to save two passes of conversion, the bits of bf16.
template <Formula formula, class T, class In, class Out>
[[gnu::flatten]] void evaluate_tile(const Constants& shared, const TileFormula::Inputs& inputs, const Tile& tile,
                                    void* results) {
    // In copies, the compiler can see that writing the results changes none of these.
    const Constants constants = shared;
    const TileFormula::Inputs sources = inputs;
    const auto size = static_cast<int>(tile.size());
    const auto first = static_cast<unsigned>(tile.position);

    const auto input = [&](int which, int i) -> T {
        if (which > input_count(formula)) return {};
        if constexpr (std::is_same_v<In, T>)
            return static_cast<const In*>(sources[which])[i];
        else
            return widened({static_cast<const In*>(sources[which])[i]});
    };
    const auto put = [&](int i, T result) {
        if constexpr (std::is_same_v<Out, T>)
            static_cast<Out*>(results)[i] = result;
        else
            static_cast<Out*>(results)[i] = to_bfloat16(result).bits;
    };
    const auto value = [&](int i) {
        return evaluate<formula>(constants, first + i, input(1, i), input(2, i), input(3, i));
    };
    const auto fill = [&](const auto& result) {
#pragma GCC ivdep
        for (int i = 0; i < size; ++i) put(i, result(i));
    };
    if (input_count(formula) > 0 && std::is_same_v<In, Out> && sources[0])
        fill([&](int i) { return blended(constants, value(i), input(0, i)); });
    else
        fill(value);
}

template <Formula formula, class T, class In, class Out>
constexpr TileFormula::Function function_for() {
    if constexpr (!is_whole<T> || suits_integers(formula))
        return evaluate_tile<formula, T, In, Out>;
    else
        return nullptr;
}

template <class T, class In = T, class Out = T>
TileFormula::Function function_for(Formula formula) {
    static constexpr auto functions = []<size_t... all>(std::index_sequence<all...>) {
        return std::array{function_for<static_cast<Formula>(all), T, In, Out>()...};
    }(std::make_index_sequence<static_cast<size_t>(Formula::WinnersShare) + 1>{});
    return functions[static_cast<size_t>(formula)];
}

bool is_all_bf16(const Loop& loop) {
    return std::ranges::all_of(loop.tensors(), [](TensorRef tensor) { return tensor->type == DataType::BF16; });
}

TileFormula::Function function_for(const Loop& loop) {
    using Bits = std::uint16_t;
    const bool folds = loop.fold() != Fold::None;
    if (is_all_bf16(loop))
        return folds ? function_for<float, Bits, float>(loop.formula())
                     : function_for<float, Bits, Bits>(loop.formula());
    if (loop.formula() == Formula::Copy && (folds || !loop.blends())) return nullptr;
    return with_arithmetic_type(loop, [&]<class T>(T) { return function_for<T>(loop.formula()); });
}

}  // namespace

TileFormula::TileFormula(const Loop& loop)
    : TileFormula(loop, is_all_bf16(loop) ? DataType::BF16 : loop.arithmetic_type()) {}

TileFormula::TileFormula(const Loop& loop, DataType type)
    : loop_(loop),
      function_(function_for(loop)),
      inputs_{TilePort(loop, 1, type), TilePort(loop, 2, type), TilePort(loop, 3, type)},
      mirror_(TilePort::to_mirror(loop, result_type(loop))) {}

DataType TileFormula::result_type(const Loop& loop) {
    return is_all_bf16(loop) && loop.fold() == Fold::None ? DataType::BF16 : loop.arithmetic_type();
}

const void* TileFormula::evaluate(const Tile& tile, void* room, const void* old) {
    if (!function_) return inputs_[0].read(tile);
    const Inputs inputs{old, inputs_[0].read(tile), inputs_[1].read(tile), inputs_[2].read(tile)};
    function_(loop_.constants(), inputs, tile, room);
    if (loop_.mirror()) {
        void* const mirrored = mirror_.room_for(tile);
        function_(loop_.constants(), {nullptr, inputs[2], inputs[1], inputs[3]}, tile, mirrored);
        mirror_.write(tile, mirrored);
    }
    return room;
}

}  // namespace lamina::strided
