#include <lamina/cpu/convolution/shares.h>
#include <lamina/cpu/product/product.h>

#include <algorithm>
#include <bit>
#include <limits>

namespace lamina::cpu {

std::vector<Strip> cut_into_strips(Index groups, Index columns, Index width) {
    std::vector<Strip> strips;
    for (Index group = 0; group < groups; ++group)
        for (Index first = 0; first < columns; first += width) {
            const Index count = std::min(width, columns - first);
            strips.push_back({group, first, count, round_up(count, vector_lanes())});
        }
    return strips;
}

Shares::Shares(const Work& work) : rows_(work.rows), strips_(work.strips) {
    // About what it costs to hand a thread its work.
    constexpr double least_cost = 6000;
    constexpr size_t most_repeatable = 64;
    const auto worthwhile = static_cast<size_t>(std::clamp<double>(work.cost / least_cost, 1, max_elements));
    const auto threads = static_cast<Index>(work.is_repeatable ? std::bit_floor(std::min(worthwhile, most_repeatable))
                                                               : std::min<size_t>(worthwhile, default_thread_count()));

    double least_time = std::numeric_limits<double>::infinity();
    for (Index column_parts = 1; column_parts <= std::min(threads, strips_); ++column_parts) {
        const Index row_parts = std::min(threads / column_parts, rows_);
        const auto rows = static_cast<double>(divide_up(rows_, row_parts));
        const auto strips = static_cast<double>(divide_up(strips_, column_parts));
        const double time = (rows + work.strip_overhead) * strips + work.row_overhead * rows;
        if (time >= least_time) continue;
        least_time = time;
        row_parts_ = row_parts;
        column_parts_ = column_parts;
    }
    bands_each_ = divide_up(divide_up(rows_, row_parts_), work.most_in_band);
    workers_ = std::min<Index>(parts(), default_thread_count());
}

}  // namespace lamina::cpu
