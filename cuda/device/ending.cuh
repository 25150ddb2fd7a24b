#pragma once

// Adds up the sums of a sweep across threads and blocks, and runs the formulas that follow them.

#include <lamina/cuda/device/formulas.cuh>

/// Where the blocks of a column of the grid meet.
struct Meeting {
    float* partial_sums;  ///< [gridDim.y][sums][channels]
    unsigned* arrivals;   ///< A counter for each column, which is zero between launches.
};

/// The threads that take part: `rows` of `columns`, each with the pack of channels `blockIdx.x * columns + column`.
/// `barrier` synchronises them.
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

/// The block that arrives last adds the others' partial sums in a fixed order, so the result does not depend on which
/// block that is.
template <class Formulas, class Barrier>
class Ending {
public:
    static constexpr int lanes = Formulas::lanes;
    static constexpr int sum_count = Formulas::sum_count;

    /// `shared` holds `1 + sum_count * lanes` floats for each thread of the crew.
    Ending(const Crew<Barrier>& crew, float* shared, Sums<sum_count, lanes>& sums)
        : crew_(crew), shared_(shared), sums_(sums) {}

    __forceinline__ void run(const Formulas& formulas, const Meeting& meeting) {
        // From here on each channel has a thread, whose loads are hidden by the waiting.
        const unsigned first = Formulas::one_channel ? 0 : blockIdx.x * crew_.columns * lanes;
        const unsigned width = Formulas::one_channel ? 1 : min(crew_.columns * lanes, crew_.packs_in_row * lanes - first);
        typename Formulas::Channel own = formulas.channel(crew_.thread() < width ? first + crew_.thread() : 0);

        fold_rows();
        if (gridDim.y > 1) {
            publish(meeting.partial_sums);
            if (!arrives_last(meeting.arrivals + blockIdx.x)) return;
            collect(meeting.partial_sums);
            fold_rows();
        }

        if (crew_.row == 0) share();
        crew_.barrier();
        for (unsigned place = crew_.thread(); place < width; place += crew_.rows * crew_.columns) {
            if (place != crew_.thread()) own = formulas.channel(first + place);
            float totals[sum_count + 1] = {};
            unrolled<sum_count>([&](int sum) {
                if (Formulas::one_channel)
                    unrolled<lanes>([&](int lane) { totals[sum] += slot(sum, lane, 0); });
                else
                    totals[sum] = slot(sum, place % lanes, place / lanes);
            });
            formulas.end(first + place, own, totals);
        }
    }

private:
    float& slot(int sum, unsigned lane, unsigned thread) const {
        return shared_[1 + (sum * lanes + lane) * crew_.columns * crew_.rows + thread];
    }

    __forceinline__ void share() {
        sums_.for_each([&](int sum, int lane, float value) { slot(sum, lane, crew_.thread()) = value; });
    }

    /// Leaves the block's sums with the threads of its first row. Every thread has finished its elements on return.
    __forceinline__ void fold_rows() {
        crew_.barrier();
        for (unsigned rows = crew_.rows; sum_count > 0 && rows > 1; rows -= rows / 2) {
            const unsigned kept = rows - rows / 2;
            if (crew_.row >= kept && crew_.row < rows) share();
            crew_.barrier();
            if (crew_.row < rows / 2)
                sums_.for_each([&](int sum, int lane, float& value) {
                    value += slot(sum, lane, crew_.thread() + kept * crew_.columns);
                });
        }
    }

    unsigned partial(unsigned block, int sum) const {
        return (block * sum_count + sum) * crew_.packs_in_row + crew_.pack();
    }

    __forceinline__ void publish(float* partial_sums) {
        if (!crew_.active() || crew_.row != 0) return;
        unrolled<sum_count>([&](int sum) {
            Pack<float, lanes> pack;
            unrolled<lanes>([&](int lane) { pack.set(lane, sums_.values[sum][lane]); });
            store(partial_sums, partial(blockIdx.y, sum), pack);
        });
    }

    __forceinline__ void collect(const float* partial_sums) {
        sums_ = {};
#pragma unroll 4
        for (unsigned block = crew_.row; sum_count > 0 && crew_.active() && block < gridDim.y; block += crew_.rows)
            unrolled<sum_count>([&](int sum) {
                const Pack<float, lanes> pack = load<lanes>(partial_sums, partial(block, sum));
                unrolled<lanes>([&](int lane) { sums_.values[sum][lane] += pack[lane]; });
            });
    }

    // One thread releases the block's writes and acquires the others'. The counter wraps to zero with the last arrival.
    __forceinline__ bool arrives_last(unsigned* arrivals) const {
        crew_.barrier();
        if (crew_.thread() == 0) {
            unsigned earlier;
            asm volatile("atom.acq_rel.gpu.global.inc.u32 %0, [%1], %2;"
                         : "=r"(earlier)
                         : "l"(arrivals), "r"(gridDim.y - 1)
                         : "memory");
            shared_[0] = earlier == gridDim.y - 1 ? 1 : 0;
        }
        crew_.barrier();
        return shared_[0] != 0;
    }

    const Crew<Barrier> crew_;
    float* shared_;
    Sums<sum_count, lanes>& sums_;
};
