#pragma once

// Adds up the sums of a sweep across threads and blocks, and runs the formulas that follow them.

#include <lamina/cuda/device/formulas.cuh>

/// Where the blocks of a column of the grid leave their sums for its last block, which starts after them.
///
/// A word holds the complement of its value, and zero until that has come: no addition gives the NaN that is all ones.
/// Each word so vouches for itself, which saves the round trips of a fence and a counter.
struct Meeting {
    unsigned* words;  ///< [gridDim.y - 1][sums][channels]; all zero between launches.

    static void post(unsigned* word, float value) {
        asm volatile("st.relaxed.gpu.global.u32 [%0], %1;" ::"l"(word), "r"(~__float_as_uint(value)) : "memory");
    }

    template <int lanes>
    static __forceinline__ void look(const unsigned* first, unsigned (&seen)[lanes]) {
        if constexpr (lanes % 4 == 0)
            unrolled<lanes / 4>([&](int i) {
                asm volatile("ld.relaxed.gpu.global.v4.u32 {%0, %1, %2, %3}, [%4];"
                             : "=r"(seen[4 * i]), "=r"(seen[4 * i + 1]), "=r"(seen[4 * i + 2]), "=r"(seen[4 * i + 3])
                             : "l"(first + 4 * i));
            });
        else
            unrolled<lanes>([&](int i) {
                asm volatile("ld.relaxed.gpu.global.u32 %0, [%1];" : "=r"(seen[i]) : "l"(first + i));
            });
    }
};

/// The threads that take part: `rows` of `columns`, each with the pack of channels `blockIdx.x * columns + column`.
/// `barrier` synchronises them, and any that are left over beyond the last row.
template <class Barrier>
struct Crew {
    unsigned column, columns;
    unsigned row, rows;
    unsigned packs_in_row;
    Barrier barrier;

    unsigned thread() const { return row * columns + column; }
    unsigned pack() const { return blockIdx.x * columns + column; }
    bool active() const { return pack() < packs_in_row; }
};

/// Everything is added in a fixed order. The formulas run once every block has read all that it needs.
template <class Formulas, class Barrier>
class Ending {
public:
    static constexpr int lanes = Formulas::lanes;
    static constexpr int sum_count = Formulas::sum_count;

    /// `shared` is aligned to 16 bytes, and holds `sum_count * lanes` floats for each thread of the crew.
    Ending(const Crew<Barrier>& crew, float* shared, Sums<sum_count, lanes>& sums)
        : crew_(crew), shared_(shared), sums_(sums), width_(crew.columns * lanes) {}

    __forceinline__ void run(const Formulas& formulas, const Meeting& meeting) {
        const bool is_last = blockIdx.y == gridDim.y - 1;

        // From here on each channel has a thread, whose loads are hidden by the waiting.
        const unsigned first = blockIdx.x * width_;
        const unsigned places = min(width_, crew_.packs_in_row * lanes - first);
        const unsigned channels = Formulas::one_channel ? 1 : places;
        typename Formulas::Channel own = formulas.channel(crew_.thread() < channels ? first + crew_.thread() : 0);

        if (is_last && crew_.active() && crew_.row < crew_.rows) collect(meeting);
        fold_rows();
        if (!is_last) {
            for_each_below(places, [&](unsigned place) {
                unrolled<posted>([&](int sum) {
                    Meeting::post(row_of(meeting, blockIdx.y, sum) + first + place,
                                  sum_count > 0 ? shared_[sum * width_ + place] : 0);
                });
            });
            return;
        }

        for_each_below(channels, [&](unsigned place) {
            if (place != crew_.thread()) own = formulas.channel(first + place);
            float totals[posted] = {};
            unrolled<sum_count>([&](int sum) {
                unrolled<(Formulas::one_channel ? lanes : 1)>(
                    [&](int lane) { totals[sum] += shared_[sum * width_ + place + lane]; });
            });
            formulas.end(first + place, own, totals);
        });
    }

private:
    // With no sums, a block still has to say that it is done.
    static constexpr int posted = sum_count > 0 ? sum_count : 1;

    unsigned* row_of(const Meeting& meeting, unsigned block, int sum) const {
        return meeting.words + (block * posted + sum) * crew_.packs_in_row * lanes;
    }

    template <class Action>
    __forceinline__ void for_each_below(unsigned end, const Action& action) const {
#pragma unroll 1
        for (unsigned i = crew_.thread(); i < end && crew_.row < crew_.rows; i += crew_.rows * crew_.columns) action(i);
    }

    /// Adds the other blocks' sums to this thread's, and clears their words.
    __forceinline__ void collect(const Meeting& meeting) {
        constexpr int at_once = posted * lanes <= 16 ? 2 : 1;
#pragma unroll 1
        for (unsigned first = crew_.row; first < gridDim.y - 1; first += at_once * crew_.rows) {
            const auto for_each_pack = [&](const auto& action) {
                unrolled<at_once>([&](int i) {
                    if (const unsigned block = first + i * crew_.rows; block < gridDim.y - 1)
                        unrolled<posted>(
                            [&](int sum) { action(i, sum, row_of(meeting, block, sum) + crew_.pack() * lanes); });
                });
            };
            unsigned seen[at_once][posted][lanes];
            for (unsigned least = 0; least == 0;) {
                for_each_pack([&](int i, int sum, const unsigned* words) { Meeting::look(words, seen[i][sum]); });
                least = ~0U;
                for_each_pack([&](int i, int sum, const unsigned*) {
                    unrolled<lanes>([&](int lane) { least = min(least, seen[i][sum][lane]); });
                });
            }
            for_each_pack([&](int i, int sum, unsigned* words) {
                unrolled<lanes>([&](int lane) { sums_.values[sum][lane] += __uint_as_float(~seen[i][sum][lane]); });
                store(words, 0, Pack<unsigned, lanes>{});
            });
        }
    }

    /// Leaves the block's sums in shared memory, as [sums][channels]. Every thread has then finished its elements.
    __forceinline__ void fold_rows() {
        crew_.barrier();
        if constexpr (sum_count > 0) {
            unrolled<sum_count>([&](int sum) {
                Pack<float, lanes> pack;
                unrolled<lanes>([&](int lane) { pack.set(lane, sums_.values[sum][lane]); });
                if (crew_.row < crew_.rows)
                    store(shared_, (crew_.row * sum_count + sum) * crew_.columns + crew_.column, pack);
            });
            crew_.barrier();

            const unsigned row_size = sum_count * width_;
#pragma unroll 1
            for (unsigned rows = crew_.rows, kept = 0; kept != 1; rows = kept) {
                kept = rows > 32 ? 16 : 1;
                for_each_below(kept * row_size, [&](unsigned i) {
                    float total = 0;
#pragma unroll 8
                    for (unsigned k = i; k < rows * row_size; k += kept * row_size) total += shared_[k];
                    shared_[i] = total;
                });
                crew_.barrier();
            }
        }
    }

    const Crew<Barrier> crew_;
    float* shared_;
    Sums<sum_count, lanes>& sums_;
    const unsigned width_;
};
