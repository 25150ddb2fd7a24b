#pragma once

// The loop of each formula over a tile, which is compiled once for each width of vectors.

#include <lamina/framework/tensor/bfloat16.h>
#include <lamina/framework/tensor/strided/host_formula.h>

#include <utility>

namespace lamina::strided {

/// Computes in float.
template <class In, class Out>
TileFormula::Function avx512_function_for(Formula formula);

inline namespace LAMINA_VECTORS {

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

}  // namespace LAMINA_VECTORS
}  // namespace lamina::strided
