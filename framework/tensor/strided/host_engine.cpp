#include <lamina/framework/core/parallel.h>
#include <lamina/framework/tensor/strided/host_engine.h>
#include <lamina/framework/tensor/strided/host_formula.h>

#include <algorithm>

namespace lamina::strided {
namespace {

// These loops do so little for each element that threads pay off later than in layers.
Index cost_of(const Tiling& tiling) { return divide_up(tiling.area(), 2); }

void move_on_host(const Loop& loop) {
    // The tiles of a transposition are square, to use each cache line fully.
    constexpr Index side = 64;

    Nest nest = loop.kept();
    Index most_elements = long_tile_size;
    Index most_columns = most_elements;
    if (const size_t crossing = loop.crossing_axis(); crossing < nest.rank()) {
        most_elements = side * side;
        const Axis rows = nest.remove(crossing);
        const Axis columns = nest.take_innermost();
        nest.append(rows);
        nest.append(columns);
        most_columns = most_elements / std::min(rows.extent, side);
    }
    const Tiling tiling(nest, most_columns, most_elements);
    const bool is_streamed = streams(loop);
    parallel_for(tiling.count(), cost_of(tiling), [&](Index begin, Index end) {
        for (Index i = begin; i < end; ++i) move_tile(loop, tiling.at(i), is_streamed);
        if (is_streamed) finish_streaming();
    });
}

bool needs_buffers(const Loop& loop) {
    const DataType type = TileFormula::result_type(loop);
    const Nest& nest = loop.kept();
    const Axis columns = nest.innermost();
    const auto is_dense = [&](size_t i) {
        return columns.strides[i] == 1 && (nest.rank() == 1 || (nest.end() - 2)->strides[i] == columns.extent);
    };
    for (size_t i = 0; i < loop.tensors().size(); ++i) {
        const bool stays = is_dense(i) || (i > 0 && has_long_rows(columns, i, size_of(type)));
        if (loop.type(i) != type || !stays) return true;
    }
    return streams(loop);
}

void map_on_host(const Loop& loop) {
    const Index size = needs_buffers(loop) ? tile_size : long_tile_size;
    const Tiling tiling(loop.kept(), size, size);
    parallel_for(tiling.count(), cost_of(tiling), [&](Index begin, Index end) {
        TileFormula formula(loop);
        TilePort output(loop, 0, TileFormula::result_type(loop));
        for (Index i = begin; i < end; ++i) {
            const Tile tile = tiling.at(i);
            output.write(tile,
                         formula.evaluate(tile, output.room_for(tile), loop.blends() ? output.read(tile) : nullptr));
        }
        if (streams(loop)) finish_streaming();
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
