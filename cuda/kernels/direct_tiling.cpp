#include <lamina/cuda/kernels/direct_tiling.h>
#include <lamina/cuda/kernels/sizes.h>

#include <algorithm>

namespace lamina::cuda {
namespace {

using Kind = LinearPass::Kind;

constexpr int side = PatchLayout::side;
constexpr int most_results = 1024;
constexpr int most_warps = 16;  // On a multiprocessor, with 128 registers for each thread.

// What things take on one multiprocessor, in clocks. These are rough.
constexpr double copying_a_cell = 0.6;
constexpr double assembling_a_cell = 0.8;
constexpr double finishing_a_cell = 0.6;
constexpr double loading_a_fragment = 4;
constexpr double multiplying_fragments = 12.8;  // On one of four tensor cores.
constexpr double waiting_for_a_tile = 1500;
constexpr double working_alone = 1.3;  // With no other block to use the units that a phase leaves idle.

/// The sizes of tile that cover an axis with the least left over.
std::vector<int> tile_sizes(const TileAxis& axis) {
    std::vector<int> sizes;
    const int length = axis.pool.output;
    for (int size = 1; size <= std::min(length, most_results); ++size)
        if (PatchLayout::parts(length, PatchLayout::parts(length, size)) == size) sizes.push_back(size);
    return sizes;
}

/// The padding with which the next row of results goes on through the banks where the last left off, if any does.
int seamless_padding(PatchLayout layout) {
    const int banks = 8 * layout.lanes;
    for (layout.row_padding = 0; layout.row_padding < banks; layout.row_padding += layout.lanes)
        if ((layout.rows.window.stride * layout.row_pitch() - layout.columns.results() * layout.result_step()) %
                banks ==
            0)
            return layout.row_padding;
    return 0;
}

/// A first test, which keeps the layout's own arithmetic within its range.
bool is_too_large(const PatchLayout& layout, const Gpu& gpu) {
    const double values = 1.0 * layout.rows.inputs() * layout.patch_columns() * layout.pixel_values();
    return values > gpu.most_shared_bytes || layout.results() > most_results;
}

class Search {
public:
    Search(Kind kind, Index samples, const Gpu& gpu, bool is_aside)
        : kind_(kind), samples_(samples), gpu_(gpu), is_aside_(is_aside) {}

    void try_warps(PatchLayout layout) {
        // As many as leave a thread some registers for the rest of its work.
        const int most_fragments = kind_ == Kind::Gradient ? 10 : 8;
        const int filter_fragments = layout.tile_filters / side;
        for (layout.warp_filters = 1; layout.warp_filters <= filter_fragments; ++layout.warp_filters)
            for (layout.warp_others = 1; layout.warp_others * layout.warp_filters <= most_fragments;
                 ++layout.warp_others)
                if (filter_fragments % layout.warp_filters == 0 && (kind_ != Kind::Gradient || layout.shares() > 0))
                    consider(layout);
    }

    [[nodiscard]] const std::optional<DirectTiling>& best() const { return best_; }

private:
    void consider(const PatchLayout& layout) {
        // The runtime takes this much of a multiprocessor's shared memory for each block.
        constexpr Index reserved = 1024;
        const Index bytes = shared_bytes(layout);
        const Index fitting =
            std::min<Index>(most_warps / layout.warps, (gpu_.most_shared_bytes + reserved) / (bytes + reserved));
        const Index tiles = samples_ * layout.tiles();
        for (Index resident = 1; resident <= (is_aside_ ? fitting / 2 : fitting); ++resident) {
            const Index rows = std::clamp<Index>(gpu_.multiprocessors * resident / layout.filter_groups(), 1, tiles);
            const Index blocks = divide_up(rows * layout.filter_groups(), gpu_.multiprocessors);
            const auto turns = static_cast<double>(divide_up(tiles, rows));
            const bool is_alone = std::min(blocks, resident) == 1 && (turns > 1 || layout.warps < most_warps);
            const double work = turns * tile_clocks(layout) * (is_alone ? working_alone : 1);
            const double clocks = static_cast<double>(blocks) * (block_clocks(layout) + work) +
                                  static_cast<double>(divide_up(blocks, resident)) * turns * waiting_for_a_tile;
            if (!best_ || clocks < best_->clocks) best_ = {layout, bytes, rows, clocks};
        }
    }

    [[nodiscard]] Index shared_bytes(const PatchLayout& layout) const {
        const Index tile = layout.patch_size() + layout.results_size();
        if (kind_ == Kind::Gradient)
            return std::max(tile / layout.lanes * cell_bytes,
                            Index{sizeof(float)} * layout.shares() * layout.gradient_size());
        return (tile + layout.weights_size(kind_ == Kind::InputDelta)) / layout.lanes * cell_bytes;
    }

    static double staging(const PatchLayout& layout) {
        return layout.pixel_values() % layout.lanes == 0 && !layout.folded ? copying_a_cell : assembling_a_cell;
    }

    /// To bring the weights; or to write a gradient, and later to read it.
    [[nodiscard]] double block_clocks(const PatchLayout& layout) const {
        const double weights = layout.tile_filters * layout.depth();
        if (kind_ == Kind::Gradient) return weights / 4 * (2 * copying_a_cell + 0.25 * layout.shares());
        return weights / layout.lanes * staging(layout);
    }

    [[nodiscard]] double tile_clocks(const PatchLayout& layout) const {
        const bool is_gradient = kind_ == Kind::Gradient;
        const int step = 2 * layout.lanes;
        const int parts =
            layout.filter_parts() * (is_gradient ? layout.depth_parts() * layout.shares() : layout.result_parts());
        const double steps = PatchLayout::parts(
            is_gradient ? PatchLayout::parts(layout.results(), layout.shares()) : layout.depth(), step);

        const double products = steps * PatchLayout::round_up(parts, layout.warps) / 4 * layout.warp_filters *
                                layout.warp_others * multiplying_fragments;
        const double conflicts = layout.rows.window.stride % 2 == 0 && layout.columns.results() % 2 == 1 ? 1.3 : 1;
        const double loads =
            conflicts * steps * parts * (layout.warp_filters + layout.warp_others) * loading_a_fragment;
        const double cells = 1.0 * layout.results() * layout.tile_filters / layout.lanes;
        return std::max(products, loads) + std::min(products, loads) / 2 + cells * finishing_a_cell +
               layout.rows.inputs() * layout.patch_columns() * layout.pixel_cells() * staging(layout);
    }

    Kind kind_;
    Index samples_;
    const Gpu& gpu_;
    bool is_aside_;
    std::optional<DirectTiling> best_;
};

}  // namespace

std::optional<DirectTiling> DirectTiling::choose(PatchLayout problem, Kind kind, Index samples, const Gpu& gpu,
                                                 bool is_aside) {
    constexpr int most_filters = 4 * side;
    problem.folded =
        kind != Kind::InputDelta && problem.channels < problem.lanes && problem.columns.window.dilation == 1;

    Search search(kind, samples, gpu, is_aside);
    const std::vector<int> widths = tile_sizes(problem.columns);
    for (const int height : tile_sizes(problem.rows))
        for (const int width : widths) {
            problem.rows.pooled = height;
            problem.columns.pooled = width;
            if (is_too_large(problem, gpu)) break;
            problem.row_padding = seamless_padding(problem);
            for (problem.tile_filters = side;
                 problem.tile_filters <= std::min(most_filters, problem.filters + side - 1);
                 problem.tile_filters += side)
                for (problem.warps = most_warps / 2; problem.warps <= most_warps; problem.warps *= 2)
                    search.try_warps(problem);
        }
    return search.best();
}

}  // namespace lamina::cuda
