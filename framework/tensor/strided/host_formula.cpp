#include <lamina/framework/tensor/strided/host_formula.h>

#include <utility>

namespace lamina::strided {
namespace {

template <Formula formula, class T>
[[gnu::flatten]] void evaluate_tile(const Constants& shared, const TileFormula::Inputs& inputs, const Tile& tile,
                                    void* results) {
    // In copies, the compiler can see that writing the results changes none of these.
    const Constants constants = shared;
    const TileFormula::Inputs sources = inputs;
    const auto size = static_cast<int>(tile.size());
    const auto first = static_cast<unsigned>(tile.position);

    const auto input = [&](int which, int i) {
        return which < input_count(formula) ? static_cast<const T*>(sources[which])[i] : T{};
    };
    if constexpr (!is_whole<T> || suits_integers(formula)) {
#pragma omp simd
        for (int i = 0; i < size; ++i)
            static_cast<T*>(results)[i] =
                evaluate<formula>(constants, first + i, input(0, i), input(1, i), input(2, i));
    }
}

template <class T, size_t... formulas>
TileFormula::Function function_for(Formula formula, std::index_sequence<formulas...> /*all*/) {
    static constexpr std::array functions{evaluate_tile<static_cast<Formula>(formulas), T>...};
    return functions[static_cast<size_t>(formula)];
}

TileFormula::Function function_for(const Loop& loop) {
    constexpr size_t formula_count = static_cast<size_t>(Formula::WinnersShare) + 1;
    return with_arithmetic_type(
        loop, [&]<class T>(T) { return function_for<T>(loop.formula(), std::make_index_sequence<formula_count>{}); });
}

}  // namespace

TileFormula::TileFormula(const Loop& loop) : TileFormula(loop, loop.arithmetic_type()) {}

TileFormula::TileFormula(const Loop& loop, DataType type)
    : loop_(loop),
      function_(function_for(loop)),
      inputs_{TilePort(loop, 1, type), TilePort(loop, 2, type), TilePort(loop, 3, type)} {}

const void* TileFormula::evaluate(const Tile& tile, void* room) {
    if (loop_.formula() == Formula::Copy) return inputs_[0].read(tile);
    function_(loop_.constants(), {inputs_[0].read(tile), inputs_[1].read(tile), inputs_[2].read(tile)}, tile, room);
    return room;
}

TileOutput::TileOutput(const Loop& loop, DataType type) : loop_(loop), port_(loop, 0, type) {}

void TileOutput::write(const Tile& tile, const void* results) {
    if (loop_.blends()) {
        void* const room = port_.room_for(tile);
        with_arithmetic_type(loop_, [&]<class T>(T) {
            const Constants constants = loop_.constants();
            const auto* fresh = static_cast<const T*>(results);
            const auto* old = static_cast<const T*>(port_.read(tile));
            const Index size = tile.size();
#pragma omp simd
            for (Index i = 0; i < size; ++i) static_cast<T*>(room)[i] = blended(constants, fresh[i], old[i]);
        });
        results = room;
    }
    port_.write(tile, results);
}

}  // namespace lamina::strided
