#pragma once

// The loop of each formula over a tile, which is compiled once for each width of vectors.

#include <lamina/framework/tensor/strided/host_formula.h>

#include <algorithm>
#include <utility>

namespace lamina::strided {

/// Computes in float.
template <class In, class Out>
TileFormula::Function avx512_function_for(Formula formula);

inline namespace LAMINA_VECTORS {

template <class Out, class T>
Out stored_as(T result) {
    if constexpr (std::is_same_v<Out, T>)
        return result;
    else
        return to_bfloat16(result).bits;
}

/// Goes through a row a cache line at a time. An input that repeats is spread over one line, and stays on it.
template <Formula formula, class T, class In, class Out>
class RowWalk {
public:
    static constexpr int block = cache_line / sizeof(In);

    RowWalk(const Constants& constants, const TileFormula::Inputs& inputs) : constants_(constants), inputs_(inputs) {}

    template <bool blends>
    void take(Index row, Index columns, Out* results) const {
        alignas(cache_line) std::array<std::array<In, block>, count> repeated;
        std::array<const In*, count> starts{};
        std::array<Index, count> masks{};
        unrolled<count>([&](int k) {
            if (k == 0 && !blends) return;
            starts[k] = static_cast<const In*>(inputs_[k].data) + row * inputs_[k].stride;
            masks[k] = -1;
            if (k == 0 || !inputs_[k].repeats) return;
            repeated[k].fill(In{*starts[k]});
            starts[k] = repeated[k].data();
            masks[k] = 0;
        });
        const auto result_at = [&](Index first, int i) {
            const auto input = [&](int k) {
                return k < count ? value_of<T>(starts[k % count][(first & masks[k % count]) + i]) : T{};
            };
            const T value = evaluate<formula>(constants_, 0, input(1), input(2), input(3));
            return stored_as<Out>(blends ? blended(constants_, value, input(0)) : value);
        };
        const auto compute = [&](Index first, Out* into) {
#pragma omp simd
            for (int i = 0; i < block; ++i) into[i] = result_at(first, i);
        };

        if (columns < block) {
#pragma omp simd simdlen(1)
            for (int i = 0; i < columns; ++i) results[i] = result_at(0, i);
            return;
        }
        // The last block overlaps the one before it, and so comes first, in case the results replace an input.
        std::array<Out, block> last;
        if (columns % block != 0) compute(columns - block, last.data());
        for (Index first = 0; first + block <= columns; first += block) compute(first, results + first);
        if (columns % block != 0) std::memcpy(results + columns - block, last.data(), sizeof last);
    }

    /// Whether rows of that length follow each other in every input.
    [[nodiscard]] bool is_dense(Index columns) const {
        return std::all_of(inputs_.begin() + 1, inputs_.begin() + count,
                           [&](const TileRows& rows) { return !rows.repeats && rows.stride == columns; });
    }

private:
    static constexpr int count = input_count(formula) + 1;

    // In copies, the compiler can see that writing the results changes none of these.
    const Constants constants_;
    const TileFormula::Inputs inputs_;
};

/// Computes in T. `In` and `Out` are T or `Bf16Bits`.
template <Formula formula, class T, class In, class Out>
[[gnu::flatten]] void evaluate_tile(const Constants& constants, const TileFormula::Inputs& inputs, const Tile& tile,
                                    void* room) {
    Out* const results = static_cast<Out*>(room);
    if constexpr (input_count(formula) == 0) {
        const Constants own = constants;
        const auto first = static_cast<unsigned>(tile.position);
        const auto size = static_cast<int>(tile.size());
        for (int i = 0; i < size; ++i) results[i] = stored_as<Out>(generate<formula, T>(own, first + i));
    } else {
        const RowWalk<formula, T, In, Out> walk(constants, inputs);
        const bool is_one_row = walk.is_dense(tile.columns.extent);
        const Index rows = is_one_row ? 1 : tile.rows.extent;
        const Index columns = is_one_row ? tile.size() : tile.columns.extent;
        if (std::is_same_v<In, Out> && inputs[0].data)
            for (Index row = 0; row < rows; ++row) walk.template take<true>(row, columns, results + row * columns);
        else
            for (Index row = 0; row < rows; ++row) walk.template take<false>(row, columns, results + row * columns);
    }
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
