#pragma once

// All the turns of a recurrent level in one launch, with the state's weights in registers. Samples do not depend on
// each other, so each block, or cluster of blocks, takes a few through every step and waits for no other.
//
// A block owns some of the units, and holds their gates' rows of the weights. Forward it needs the whole state, so the
// blocks of a cluster send each other their parts. Backward it has a term for every unit, and sends each to its owner.
//
// `R` adds the type Sum, and the constants of ResidentLayout, to those of recurrent.cuh.

#include <lamina/cuda/device/hopper.cuh>
#include <lamina/cuda/device/recurrent.cuh>
#include <lamina/cuda/device/warp_product.cuh>

/// In each turn, every block of a cluster sends every other one a parcel, from shared memory to shared memory.
template <class R>
class Post {
public:
    /// The cluster's earlier stores come before anything is sent.
    __forceinline__ explicit Post(unsigned long long (&signals)[2]) : signals_(shared_address(signals)) {
        if constexpr (R::blocks > 1) {
            if (threadIdx.x < 2) signal(threadIdx.x).expect_arrivals(1);
            publish_signals();
            publish_stores();
            synchronize_cluster();
        } else {
            __syncthreads();
        }
    }

    __forceinline__ ~Post() {
        if constexpr (R::blocks > 1) synchronize_cluster();
    }

    static unsigned rank() { return blockIdx.x % R::blocks; }

    /// After a barrier, copies `parcel_for(block)` to that block's `place`.
    template <class ParcelFor, class Parcel>
    __forceinline__ void send(int turn, const ParcelFor& parcel_for, Parcel& place) const {
        if constexpr (R::blocks > 1) publish_stores();
        __syncthreads();
        if constexpr (R::blocks > 1) {
            if (warp_lane() > 0) return;
            if (threadIdx.x == 0) signal(turn).announce((R::blocks - 1) * sizeof(Parcel));
            for (unsigned distance = threadIdx.x / 32 + 1; distance < R::blocks; distance += R::threads / 32) {
                const unsigned block = (rank() + distance) % R::blocks;
                asm volatile(
                    "cp.async.bulk.shared::cluster.shared::cta.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::
                        "r"(in_block(shared_address(&place), block)),
                    "r"(shared_address(parcel_for(block))), "n"(static_cast<int>(sizeof(Parcel))),
                    "r"(in_block(signal(turn).address, block))
                    : "memory");
            }
        }
    }

    __forceinline__ void wait(int turn) const {
        if constexpr (R::blocks > 1) {
            signal(turn).wait(turn / 2 % 2);
            __syncwarp();
        }
    }

private:
    static void publish_stores() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }

    Signal signal(unsigned turn) const { return {signals_ + turn % 2 * 8}; }

    unsigned signals_;
};

/// One turn's shared memory. Turns alternate between two, since a fast block may be a turn ahead of a slow one.
template <class R>
struct alignas(16) Desk {
    using Operands = typename R::T[R::samples][R::operand_pitch];
    using Sums = typename R::Sum[R::parts][R::samples][R::sum_pitch];

    static constexpr unsigned operand_sources = R::is_forward ? R::blocks : 1;
    static constexpr unsigned sum_sources = R::is_forward ? 1 : R::blocks;

    Operands operands[operand_sources];

    /// By the block that they come from, and then, if there are others, by the block that they go to.
    Sums sums[sum_sources > 1 ? 2 * sum_sources : 1];
};

/// A warp's part of the block's weights: `R::tiles` fragments of rows by `R::strides` of depth. The rows are the
/// gates' in the forward pass, and the state's in the backward pass.
template <class R>
class ResidentWeights {
    using T = typename R::T;
    static constexpr int stride = fragment_depth<T>;

public:
    /// By way of shared memory, which is free again afterwards.
    __forceinline__ ResidentWeights(const T* weights, unsigned rank, T* staged) {
        constexpr int cells = R::blocks * R::own_units / cell_lanes<T>;
        constexpr int pitch = (cells + 1) * cell_lanes<T>;
        constexpr int rows = R::Cell::gates * R::own_units;
        const auto from = [&](int row, int cell) -> Run<R::units> {
            const unsigned unit = rank * R::own_units + row % R::own_units;
            const int column = cell * cell_lanes<T>;
            return {(row / R::own_units * R::units + unit) * R::units + column,
                    row < rows && unit < R::units ? static_cast<int>(R::units) - column : 0};
        };
        const auto down = [](int row) { return row * pitch; };
        const auto across = [](int column) { return column; };
        copy_cells<rows, cells, R::threads>(
            weights, from, [&](int row, int cell) { return staged + down(row) + cell * cell_lanes<T>; });
        wait_for_cells();
        unrolled<R::tiles * R::strides>([&](int n) {
            const int row = first_row() + n / R::strides * fragment_side;
            const int k = first_depth() + n % R::strides * stride;
            if constexpr (R::is_forward)
                fragments_[n] = AlongDepth{staged, down, across}.template load<Fragment<true>>(row, k);
            else
                fragments_[n] = AlongSide{staged, across, down}.template load<Fragment<true>>(row, k);
        });
        __syncthreads();
    }

    /// Which of the parts of the depth this warp has.
    static unsigned part() { return threadIdx.x / 32 % R::parts; }

    /// Calls `deliver(sample, row, sum)` for this thread's share of the product with the operands.
    template <class Deliver>
    __forceinline__ void multiply(const Desk<R>& desk, const Deliver& deliver) const {
        unrolled<(R::samples + 7) / 8>([&](int octet) {
            float sums[R::tiles][4] = {};
            Fragment<false> two;
            unrolled<R::strides>([&](int k) {
                if (k % 2 == 0) two = two_strides(desk, octet, k);
                unrolled<R::tiles>([&](int tile) {
                    multiply_add(sums[tile], fragments_[tile * R::strides + k].words, two.words + k % 2 * 2, T{});
                });
            });
            unrolled<2>([&](int odd) {
                const unsigned sample = octet * 8 + warp_lane() % 4 * 2 + odd;
                if (sample >= R::samples) return;
                unrolled<R::tiles * 2>([&](int half) {
                    deliver(sample, first_row() + half * 8 + warp_lane() / 4, sums[half / 2][half % 2 * 2 + odd]);
                });
            });
        });
    }

private:
    static unsigned first_row() { return threadIdx.x / 32 / R::parts * R::tiles * fragment_side; }
    static unsigned first_depth() { return part() * R::strides * stride; }

    /// Of eight samples, as the halves of one fragment. What lies beyond the samples or the depth repeats the last.
    static __forceinline__ Fragment<false> two_strides(const Desk<R>& desk, int octet, int first) {
        constexpr unsigned depth = Cells<R>::operand_count * R::own_units;
        const auto side = [&](unsigned i) {
            const unsigned k = first_depth() + (first + (first + 1 < R::strides ? i / 8 : 0)) * stride;
            const unsigned sample = min(octet * 8 + i % 8, R::samples - 1);
            return (k / depth * R::samples + sample) * R::operand_pitch + k % depth;
        };
        return AlongDepth{desk.operands[0][0], side, [](int k) { return k; }}.template load<Fragment<false>>(0, 0);
    }

    Fragment<true> fragments_[R::tiles * R::strides];
};

/// A thread's cells in one of the samples that it serves. One beyond the tensors repeats a real one and stores nothing.
template <class R>
class Duty {
public:
    __forceinline__ Duty(const Recurrence<typename R::T>& all, unsigned rank, unsigned round)
        : row_(round * (R::threads / packs) + threadIdx.x / packs),
          is_real_(sample() < all.samples && pack(rank) < R::units / R::lanes),
          cells_(all, min(sample(), all.samples - 1), min(pack(rank), R::units / R::lanes - 1)),
          arrival_(cells_.read(0)) {}

    bool is_due() const { return row_ < R::samples && threadIdx.x < R::threads / packs * packs; }

    __forceinline__ void take_turn(int turn, const Desk<R>& desk, typename Desk<R>::Operands& operands) {
        constexpr int terms = Desk<R>::sum_sources * R::parts;
        const unsigned unit = threadIdx.x % packs * R::lanes;
        typename Cells<R>::Totals sums;
        unrolled<Cells<R>::sum_count * terms>([&](int n) {
            const int i = n / terms;
            const auto term =
                load<R::lanes>(desk.sums[n % terms / R::parts][n % R::parts][row_] + i * R::own_units + unit, 0);
            unrolled<R::lanes>(
                [&](int lane) { sums[i].set(lane, n % terms ? sums[i][lane] + term[lane] : term[lane]); });
        });
        outcome_ = cells_.take(turn, arrival_, sums, carried_);
        unrolled<Cells<R>::operand_count>([&](int i) {
            if (is_real_) store(operands[row_] + i * R::own_units + unit, 0, outcome_.operands[i]);
        });
    }

    /// What no other thread waits for.
    __forceinline__ void finish_turn(int turn, int steps) {
        arrival_ = cells_.read(min(turn + 1, steps - 1));
        if (is_real_) cells_.write(turn, outcome_);
    }

private:
    static constexpr unsigned packs = R::own_units / R::lanes;

    unsigned sample() const { return blockIdx.x / R::blocks * R::samples + row_; }
    static unsigned pack(unsigned rank) { return rank * packs + threadIdx.x % packs; }

    unsigned row_;
    bool is_real_;
    Cells<R> cells_;
    typename Cells<R>::Arrival arrival_;  ///< Read a turn ahead.
    typename Cells<R>::Outcome outcome_;
    Pack<float, R::lanes> carried_{};
};

template <class R, unsigned round = 0>
struct Duties {
    __forceinline__ Duties(const Recurrence<typename R::T>& all, unsigned rank)
        : first(all, rank, round), rest(all, rank) {}

    template <class Action>
    __forceinline__ void for_each(const Action& action) {
        if (first.is_due()) action(first);
        rest.for_each(action);
    }

    Duty<R> first;
    Duties<R, round + 1> rest;
};

template <class R, unsigned round>
    requires(round == R::rounds)
struct Duties<R, round> {
    Duties(const Recurrence<typename R::T>&, unsigned) {}
    void for_each(const auto&) {}
};

template <class R>
__global__ void __launch_bounds__(R::threads, 1) resident_turns(const __grid_constant__ Recurrence<typename R::T> all) {
    extern __shared__ uint4 memory[];
    __shared__ unsigned long long signals[2];

    const unsigned rank = Post<R>::rank();
    const ResidentWeights<R> weights(all.courses[blockIdx.z].weights, rank, reinterpret_cast<typename R::T*>(memory));
    Duties<R> duties(all, rank);

    Desk<R>* const desks = reinterpret_cast<Desk<R>*>(memory);
    for (unsigned i = threadIdx.x; i < 2 * sizeof(Desk<R>) / sizeof(uint4); i += R::threads) memory[i] = {};
    const Post<R> post(signals);

#pragma unroll 1
    for (int turn = 0; turn < all.steps; ++turn) {
        Desk<R>& desk = desks[turn % 2];
        auto& sums = desks[1 - turn % 2].sums;
        auto& operands = desk.operands[R::is_forward ? rank : 0];

        duties.for_each([&](Duty<R>& duty) { duty.take_turn(turn, desk, operands); });
        if constexpr (R::is_forward)
            post.send(turn, [&](unsigned /*block*/) { return operands; }, operands);
        else
            __syncthreads();
        duties.for_each([&](Duty<R>& duty) { duty.finish_turn(turn, all.steps); });
        if constexpr (R::is_forward) post.wait(turn);

        weights.multiply(desk, [&](unsigned sample, unsigned row, float sum) {
            constexpr unsigned own_rows = Cells<R>::sum_count * R::own_units;
            const unsigned owner = row / own_rows;
            const bool stays = Desk<R>::sum_sources == 1 || owner == rank;
            sums[stays ? owner : R::blocks + owner][weights.part()][sample][row % own_rows] =
                static_cast<typename R::Sum>(sum);
        });
        if constexpr (R::is_forward) {
            __syncthreads();
        } else {
            post.send(turn, [&](unsigned block) { return sums[R::blocks + block]; }, sums[rank]);
            post.wait(turn);
        }
    }
}
