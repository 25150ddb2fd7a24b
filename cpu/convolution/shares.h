#pragma once

#include <lamina/cpu/parts.h>
#include <lamina/framework/core/parallel.h>

#include <vector>

namespace lamina::cpu {

/// Neighbouring columns of one group, as many as a product takes at once.
struct Strip {
    Index group;
    Index first;  ///< Within the group.
    Index columns;
    Index pitch;  ///< The columns, in whole vectors.
};

std::vector<Strip> cut_into_strips(Index groups, Index columns, Index width);

/// How many pixels of so many channels a band may have, if it is to stay in cache.
constexpr Index pixels_in_cache(Index channels) { return std::clamp<Index>((32 << 10) / channels, 256, 512); }

/// Gives each thread a rectangle of the work: some bands of its rows, by some of its strips.
class Shares {
public:
    struct Work {
        double cost;  ///< In all, in multiply-adds of one vector.
        Index rows;
        Index most_in_band;
        Index strips = 1;
        double strip_overhead = 0;  ///< For each thread that has a strip, in rows of it.
        double row_overhead = 0;    ///< For each thread that has a row, in strips of it.

        /// Whether the rectangles must not depend on the number of threads, which then take several each.
        bool is_repeatable = false;
    };

    struct Share {
        Index worker;  ///< For memory that one share after another may use.
        Index part;
        Index row_part;
        Index first_band;
        Index end_band;
        Index first_strip;
        Index end_strip;
    };

    explicit Shares(const Work& work);

    [[nodiscard]] Index workers() const { return workers_; }
    [[nodiscard]] Index parts() const { return row_parts_ * column_parts_; }
    [[nodiscard]] Index row_parts() const { return row_parts_; }
    [[nodiscard]] Index bands() const { return row_parts_ * bands_each_; }
    [[nodiscard]] bool have_one_band() const { return bands_each_ == 1; }
    [[nodiscard]] Index first_row(Index band) const { return rows_ * band / bands(); }
    [[nodiscard]] Index most_rows() const { return divide_up(rows_, bands()); }

    template <class Body>
    void run(const Body& body) const {
        parallel_for(workers_, part_cost, [&](Index begin, Index end) {
            for (Index part = parts() * begin / workers_; part < parts() * end / workers_; ++part) {
                const Index row = part / column_parts_;
                const Index column = part % column_parts_;
                body(Share{begin, part, row, row * bands_each_, (row + 1) * bands_each_,
                           strips_ * column / column_parts_, strips_ * (column + 1) / column_parts_});
            }
        });
    }

private:
    Index rows_;
    Index strips_;
    Index row_parts_ = 1;
    Index column_parts_ = 1;
    Index bands_each_;
    Index workers_;
};

}  // namespace lamina::cpu
