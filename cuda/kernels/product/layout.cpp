#include <lamina/cuda/kernels/product/layout.h>

#include <algorithm>
#include <array>
#include <limits>
#include <optional>

namespace lamina::cuda {
namespace {

constexpr Index shared_bytes_of_multiprocessor = Index{228} << 10;
constexpr Index shared_bytes_for_driver = 1024;
constexpr Index warp_group = 128;

constexpr auto tilings = std::to_array<ProductTiling>({
    {.slabs = 2, .width = 128, .crews = 2, .shelves = 2, .resident = 1},
    {.slabs = 4, .width = 64, .crews = 2, .shelves = 4, .resident = 1},
    {.slabs = 1, .width = 128, .crews = 2, .shelves = 2, .resident = 1},
    {.slabs = 1, .width = 64, .crews = 1, .shelves = 1, .resident = 2},
    {.slabs = 1, .width = 32, .crews = 1, .shelves = 1, .resident = 2},
    {.slabs = 1, .width = 32, .crews = 1, .shelves = 1, .resident = 2, .splits = 4},
});

class Choice {
public:
    Choice(const ProductWalk& walk, const ProductTiling& tiling, const EpilogueLoad& epilogue, Index multiprocessors)
        : walk_(walk), tiling_(tiling), epilogue_(epilogue), multiprocessors_(multiprocessors) {
        grid_ = {divide_up(walk.columns, tiling.width), row_tiles(), tiling.splits};
        if (tiling.splits == 1) grid_.y = rows_of_grid();
        fill_ring();
    }

    [[nodiscard]] bool is_possible() const {
        // Clusters that fill more of the GPU take longer to start than they save, unless the product is very deep.
        const Index most_blocks = walk_.steps() >= 96 ? multiprocessors_ : multiprocessors_ / 2;
        const bool can_split = walk_.phases() == 1 && walk_.steps() >= tiling_.splits && grid_.count() <= most_blocks;
        return ring_.stages >= 2 && shared_bytes() <= room() && (tiling_.splits == 1 || can_split);
    }

    [[nodiscard]] ProductLayout layout() const { return {tiling_, ring_, grid_, shared_bytes()}; }

    /// The rates are for one multiprocessor and one cycle, and were fitted to times on an H100.
    [[nodiscard]] double cycles() const {
        constexpr double bytes_from_cache = 56;
        constexpr double elements_of_crew = 20;
        constexpr double cycles_to_split = 2500;
        const auto busy = static_cast<double>(std::min(grid_.count(), multiprocessors_));
        const double bytes_from_memory = std::min(40.0, 1700 / busy) / (tiling_.width < 64 ? 1.15 : 1);

        const Index sharing = divide_up(grid_.count(), multiprocessors_);
        const double steps = static_cast<double>(walk_.steps()) / tiling_.splits;
        const double stage_bytes = tiling_.source_bytes() + (ring_.keeps_weights ? 0 : tiling_.weight_bytes());
        const double making = steps * std::max(2.0 * tiling_.slabs * tiling_.width, stage_bytes / bytes_from_cache);

        const double elements = static_cast<double>(walk_.phases()) * tiling_.height() * tiling_.width;
        const auto moved = static_cast<double>((epilogue_.loads + epilogue_.stores) * tiling_.element_bytes);
        const auto crews = static_cast<double>(tiling_.crews * std::min<Index>(sharing, tiling_.resident));
        const double finishing =
            elements *
            std::max(moved / bytes_from_memory, static_cast<double>(1 + epilogue_.loads) / elements_of_crew / crews);

        // A tile is finished while the next is made, but the two get in each other's way.
        const auto [shorter, longer] = std::minmax(making, finishing);
        const auto tiles = static_cast<double>(sharing * divide_up(row_tiles(), grid_.y));
        return tiles * (longer + shorter / 2) + shorter + (tiling_.splits > 1 ? cycles_to_split : 0);
    }

private:
    [[nodiscard]] Index row_tiles() const { return divide_up(walk_.rows, tiling_.height()); }

    /// The fewest that finish in the least time, where a new block costs a little more than a new tile.
    [[nodiscard]] Index rows_of_grid() const {
        const Index slots = multiprocessors_ * tiling_.resident;
        const auto cost = [&](Index rows) {
            return divide_up(grid_.x * rows, slots) * (2 * divide_up(row_tiles(), rows) + 1);
        };
        Index best = 1;
        for (Index rows = 2; rows <= std::min(row_tiles(), slots); ++rows)
            if (cost(rows) < cost(best)) best = rows;
        return best;
    }

    [[nodiscard]] Index room() const {
        return shared_bytes_of_multiprocessor / tiling_.resident - shared_bytes_for_driver;
    }

    void fill_ring() {
        constexpr Index bytes_in_flight = Index{64} << 10;
        const Index free = room() - tiling_.first_stage();
        const Index beside_weights = free - Index{walk_.steps()} * tiling_.weight_bytes();
        const Index tiles = divide_up(row_tiles(), grid_.y);
        ring_.keeps_weights = tiles > 1 && beside_weights * tiling_.resident >= bytes_in_flight &&
                              beside_weights >= 3 * Index{tiling_.source_bytes()};

        const Index fitting = ring_.keeps_weights ? beside_weights / tiling_.source_bytes()
                                                  : free / (tiling_.source_bytes() + tiling_.weight_bytes());
        const Index useful = std::max<Index>(2, divide_up(tiles * walk_.steps(), tiling_.splits));
        ring_.stages = narrow(std::clamp<Index>(std::min(fitting, useful), 0, ProductTiling::most_stages));
    }

    // The crew adds up its sums where the stages were.
    [[nodiscard]] Index shared_bytes() const {
        const Index stages = Index{ring_.stages} * tiling_.source_bytes() +
                             Index{ring_.keeps_weights ? walk_.steps() : ring_.stages} * tiling_.weight_bytes();
        const Index sums = epilogue_.sums * epilogue_.lanes * tiling_.crews * warp_group;
        return tiling_.first_stage() + std::max(stages, sums * Index{sizeof(float)});
    }

    const ProductWalk& walk_;
    ProductTiling tiling_;
    EpilogueLoad epilogue_;
    Index multiprocessors_;
    Extent grid_;
    ProductRing ring_;
};

}  // namespace

ProductLayout choose_layout(const ProductWalk& walk, Index element_bytes, const EpilogueLoad& epilogue,
                            Index multiprocessors) {
    ProductLayout best;
    double least = std::numeric_limits<double>::infinity();
    for (ProductTiling tiling : tilings) {
        tiling.element_bytes = narrow(element_bytes);
        const Choice choice(walk, tiling, epilogue, multiprocessors);
        if (!choice.is_possible() || choice.cycles() >= least) continue;
        best = choice.layout();
        least = choice.cycles();
    }
    return best;
}

}  // namespace lamina::cuda
