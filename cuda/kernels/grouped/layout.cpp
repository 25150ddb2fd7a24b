#include <lamina/cuda/kernels/grouped/layout.h>
#include <lamina/cuda/kernels/sizes.h>

#include <algorithm>
#include <limits>

namespace lamina::cuda {
namespace {

/// Tries every tile, pack and part that fits a thread's registers.
class GroupedSearch {
public:
    GroupedSearch(const LinearPass& pass, const WindowGeometry& window, const Gpu& gpu)
        : pass_(pass), window_(window), multiprocessors_(gpu.multiprocessors) {}

    std::optional<GroupedPass> run() {
        GroupedLayout layout{.groups = static_cast<int>(pass_.x->columns() / pass_.w->columns()),
                             .group_sources = static_cast<int>(pass_.w->columns())};
        layout.group_results = static_cast<int>(pass_.y->columns()) / layout.groups;
        if (is_reversed()) std::swap(layout.group_sources, layout.group_results);

        // A gradient's part has one plane of taps.
        constexpr WindowCell largest_tile{1, 4, 16};
        for (const GroupedAxis& planes : tiles_along(window_.planes, largest_tile.plane, 1))
            for (const GroupedAxis& rows : tiles_along(window_.rows, largest_tile.row, longest_reach))
                for (const GroupedAxis& columns : tiles_along(window_.columns, largest_tile.column, longest_reach)) {
                    std::tie(layout.planes, layout.rows, layout.columns) = std::tie(planes, rows, columns);
                    for (layout.lanes = 4; layout.lanes > 0; layout.lanes /= 2)
                        for (layout.members = 4; layout.members > 0; layout.members /= 2)
                            if (divides_channels(layout)) consider(layout);
                }
        return best_;
    }

private:
    // These bound the time to compile. A tile's reach also bounds its stride and its taps.
    static constexpr int longest_reach = 128;
    static constexpr int most_unrolled_terms = 2400;

    // What `registers` may count, with two blocks of 256 threads to a multiprocessor, and with three of 128.
    static constexpr Index registers_in_wide_block = 120;
    static constexpr Index registers_in_narrow_block = 160;

    [[nodiscard]] bool is_reversed() const { return pass_.kind == LinearPass::Kind::InputDelta; }
    [[nodiscard]] bool is_gradient() const { return pass_.kind == LinearPass::Kind::Gradient; }

    /// Of a tile. So many results share the window's taps among them.
    [[nodiscard]] int least_results() const {
        return is_reversed() ? window_.planes.stride * window_.rows.stride * window_.columns.stride : 1;
    }

    [[nodiscard]] std::vector<GroupedAxis> tiles_along(const WindowAxis& window, int longest, int most_taps) const {
        constexpr int widest_dilation = 1 << 20;
        std::vector<GroupedAxis> all;
        if (window.stride > longest_reach || window.dilation > widest_dilation) return all;

        const int unit = is_reversed() ? window.stride : 1;
        for (int length = unit; length <= std::max(unit, longest); length += unit)
            if (is_gradient())
                for (int taps = std::min(window.size, most_taps); taps > 0; --taps)
                    all.push_back({window, false, length, taps});
            else
                all.push_back({window, is_reversed(), length, window.size});
        std::erase_if(all, [](const GroupedAxis& axis) { return axis.reach() > longest_reach; });
        return all;
    }

    static bool divides_channels(const GroupedLayout& layout) {
        if (layout.group_results % layout.lanes == 0) return layout.group_sources % layout.members == 0;
        return layout.lanes % layout.group_results == 0 && layout.result_channels() % layout.lanes == 0 &&
               layout.members == layout.group_sources && layout.source_lanes() <= 8;
    }

    [[nodiscard]] Index registers(const GroupedLayout& layout) const {
        const Index lanes = layout.lanes;
        const Index results = layout.tile_results() * lanes;
        constexpr int least_for_sources = 28;
        if (is_gradient()) return results + layout.part_sums() + std::max(least_for_sources, layout.columns.reach());

        const auto words = [&](Index values) { return divide_up(values * size_of(pass_.x->type), 4); };
        const auto in_use = [](const GroupedAxis& axis) { return std::min(axis.taps, axis.length); };
        const Index weights = layout.keeps_weights()
                                  ? layout.part_sums()
                                  : in_use(layout.rows) * in_use(layout.columns) * layout.lanes * layout.members;

        // As for batch norm: two sums for each lane and, backwards, four values for each and four reads in flight.
        const Index epilogue = is_reversed() ? 6 * lanes + 4 * words(lanes) : 2 * lanes;
        return results + weights + std::min(layout.columns.reach(), 16) * words(layout.source_lanes()) + epilogue;
    }

    /// A block takes about 128 bytes of each pixel, in whole sectors, and all the parts of those packs; or less, if its
    /// weights would not fit. Returns the grid.
    std::optional<Extent> shape_block(GroupedLayout& layout, int threads) const {
        constexpr Index most_weights = (48 << 10) / sizeof(float);
        const Index parts = is_gradient() ? layout.parts() : 1;
        const Index in_sector = 32 / size_of(pass_.x->type) / layout.lanes * parts;
        const Index columns = layout.packs() * parts;
        for (Index most = std::min<Index>(4 * in_sector, threads); most > 0; most /= 2) {
            const Index even = divide_up(columns, divide_up(columns, most));
            layout.block_columns = static_cast<int>(std::min({round_up(even, in_sector), most, columns}));
            layout.block_rows = threads / layout.block_columns;
            if (!is_gradient() && Index{layout.weight_rows()} * layout.weight_pitch() > most_weights) continue;

            const Index width = divide_up(columns, layout.block_columns);
            const Index resident = multiprocessors_ * layout.resident_blocks;
            return Extent{width, std::clamp<Index>(resident / width, 1, rounds(layout))};
        }
        return std::nullopt;
    }

    [[nodiscard]] Index rounds(const GroupedLayout& layout) const {
        return divide_up(pass_.x->shape[0] * layout.tiles(), layout.block_rows);
    }

    // The costs are fitted to an H200's times. A source is tested, read and widened.
    [[nodiscard]] double instructions_for_tile(const GroupedLayout& layout) const {
        constexpr double for_tile = 100;
        constexpr double for_turn = 30;
        const double for_source = 2 + std::max(2, layout.source_lanes());
        const double for_result = 4 + layout.lanes * pass_.pick(/*forward=*/4, /*input_delta=*/8, /*gradient=*/1);
        const double looping = layout.unrolls_rows ? 1 : 1.2;

        const double weights = static_cast<double>(layout.part_sums()) * layout.planes.taps;
        const double products = weights * layout.tile_results() / least_results();
        const double sources = layout.planes.reach() * layout.rows.reach() * layout.columns.reach();
        const double turn = for_turn + products + sources * for_source + (is_gradient() ? 0 : weights / 2);
        return for_tile + turn * looping * (is_gradient() ? 1 : layout.turns()) + layout.tile_results() * for_result;
    }

    [[nodiscard]] double clocks(const GroupedLayout& layout, const Extent& grid) const {
        constexpr double schedulers = 4;
        constexpr double clocks_to_memory = 600;
        const Index warps = divide_up(grid.count(), multiprocessors_) * divide_up(layout.threads(), warp_size);
        const double stalls = layout.resident_blocks == 2 ? 1 : 1.1;  // Narrow blocks have fewer warps in all.
        const double round =
            instructions_for_tile(layout) * stalls * std::max(2.0, static_cast<double>(warps) / schedulers);
        return static_cast<double>(divide_up(rounds(layout), grid.y)) * (round + clocks_to_memory);
    }

    void consider(GroupedLayout layout) {
        // A larger tile saves fewer instructions than its epilogue loses in waiting, unless the strides demand it.
        constexpr int most_results = 16;
        if (!is_gradient() && layout.tile_results() > std::max(most_results, least_results())) return;

        const bool is_wide = registers(layout) <= registers_in_wide_block;
        if (registers(layout) > (is_gradient() ? registers_in_narrow_block : registers_in_wide_block)) return;

        // A gradient's sums stay in registers only if its rows are unrolled.
        const Index terms = Index{layout.tile_results()} * layout.part_sums();
        layout.unrolls_rows = terms <= most_unrolled_terms;
        if (terms / (is_gradient() ? 1 : layout.rows.taps) > most_unrolled_terms) return;

        layout.resident_blocks = is_wide ? 2 : 3;
        const std::optional<Extent> grid = shape_block(layout, is_wide ? 256 : 128);
        if (!grid) return;
        if (const double expected = clocks(layout, *grid); expected < least_clocks_) {
            least_clocks_ = expected;
            best_ = {pass_, layout, *grid};
        }
    }

    LinearPass pass_;
    WindowGeometry window_;
    Index multiprocessors_;
    std::optional<GroupedPass> best_;
    double least_clocks_ = std::numeric_limits<double>::infinity();
};

}  // namespace

std::optional<GroupedPass> lay_out_groups(const LinearPass& pass, const WindowGeometry& window, const Gpu& gpu) {
    return GroupedSearch(pass, window, gpu).run();
}

}  // namespace lamina::cuda
