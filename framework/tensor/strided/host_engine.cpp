#include <lamina/framework/core/parallel.h>
#include <lamina/framework/tensor/strided/host_engine.h>
#include <lamina/framework/tensor/strided/host_formula.h>

#include <algorithm>

namespace lamina::strided {
namespace {

// These loops do so little for each element that threads pay off later than in layers.
Index cost_of(const Tiling& tiling) { return divide_up(tiling.area(), 2); }

void move_on_host(const Loop& loop) {
    // With no buffer to fit, tiles may be larger. Those of a transposition are square, to use each cache line fully.
    constexpr Index most_elements = 4 * tile_size;
    constexpr Index side = 64;

    Nest nest = loop.kept();
    Index most_columns = most_elements;
    if (const size_t crossing = loop.crossing_axis(); crossing < nest.rank()) {
        const Axis rows = nest.remove(crossing);
        const Axis columns = nest.take_innermost();
        nest.append(rows);
        nest.append(columns);
        most_columns = most_elements / std::min(rows.extent, side);
    }
    const Tiling tiling(nest, most_columns, most_elements);
    parallel_for(tiling.count(), cost_of(tiling), [&](Index begin, Index end) {
        for (Index i = begin; i < end; ++i) move_tile(loop, tiling.at(i));
    });
}

void map_on_host(const Loop& loop) {
    const Tiling tiling(loop.kept(), tile_size, tile_size);
    parallel_for(tiling.count(), cost_of(tiling), [&](Index begin, Index end) {
        TileFormula formula(loop);
        TileOutput output(loop, loop.arithmetic_type());
        for (Index i = begin; i < end; ++i) {
            const Tile tile = tiling.at(i);
            output.write(tile, formula.evaluate(tile, output.room_for(tile)));
        }
    });
}

}  // namespace

void HostEngine::run(const Loop& loop) const {
    if (loop.fold() != Fold::None)
        fold_on_host(loop);
    else if (loop.only_moves())
        move_on_host(loop);
    else
        map_on_host(loop);
}

}  // namespace lamina::strided
