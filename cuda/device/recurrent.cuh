#pragma once

// A recurrent level, a turn at a time. In each, the cells take sums of products with the state's weights, and give the
// operands of the next such products. Forward, the sums are the gates' and the operand is the state; backward, the sums
// are the state's deltas and the operands are the gates'.
//
// `R` has the type T, the `Cell`, and the constants units, lanes, directions, returns_sequence, trains and is_forward.
// A launch has one layer of blocks for each direction.

#include <lamina/cuda/device/pack.cuh>
#include <lamina/operators/recurrent/cell_map.h>

template <class T>
struct DeviceMath {
    using Value = float;

    static float tanh(float x) { return tanhf(x); }
    static float rectified(float x) { return x < 0 ? 0 : x; }
    static float is_positive(float x) { return x > 0 ? 1 : 0; }
};

/// The hardware's own has 11 good bits, of which bf16 keeps 8.
template <>
inline float DeviceMath<BFloat16>::tanh(float x) {
    asm("tanh.approx.f32 %0, %0;" : "+f"(x));
    return x;
}

/// One direction's tensors. Those after the parameters have a row for each step of each sample.
template <class T>
struct Course {
    const T* weights;
    const float* input_bias;
    const float* state_bias;
    T* gates;         ///< Their products with the input, or the deltas of those.
    T* state_deltas;  ///< The deltas of their products with the state, where those differ.
    T* slopes;
    T* states;  ///< Before the step.
};

template <class T>
struct Recurrence {
    Course<T> courses[2];
    T* output;  ///< Or its delta.
    const int* lengths;
    unsigned samples;
    unsigned steps;
};

template <class T, int lanes, int count>
struct PackList {
    Pack<T, lanes> packs[count];

    Pack<T, lanes>& operator[](int i) { return packs[i]; }
    const Pack<T, lanes>& operator[](int i) const { return packs[i]; }
};

/// Packs as they come from memory. Taking them apart waits for them, so that is left until they are used.
template <class T, int lanes, int count>
struct Fetched {
    using Whole = typename Word<sizeof(T) * lanes>::Type;

    Whole words[count];

    __forceinline__ Pack<T, lanes> operator[](int i) const {
        Pack<T, lanes> pack;
        memcpy(&pack, &words[i], sizeof pack);
        return pack;
    }
};

/// A pack of units in one sample.
template <class R>
class CellPlace {
public:
    using T = typename R::T;
    using Cell = typename R::Cell;

    template <class Element, int count>
    using List = PackList<Element, R::lanes, count>;

    __forceinline__ CellPlace(const Recurrence<T>& all, unsigned sample, unsigned pack)
        : course_(all.courses[blockIdx.z]),
          walk_{static_cast<int>(all.steps), static_cast<int>(all.steps), blockIdx.z > 0},
          output_(all.output),
          sample_(sample),
          pack_(pack) {
        if (all.lengths) walk_.length = min(max(all.lengths[sample], 0), walk_.steps);
    }

protected:
    static constexpr unsigned packs = R::units / R::lanes;

    template <int count>
    static __forceinline__ Fetched<T, R::lanes, count> fetch(const T* first) {
        Fetched<T, R::lanes, count> row;
        unrolled<count>([&](int i) { row.words[i] = reinterpret_cast<const decltype(row)::Whole*>(first)[i * packs]; });
        return row;
    }

    template <int count>
    __forceinline__ Fetched<T, R::lanes, count> read_row(const T* tensor, int step) const {
        return fetch<count>(tensor + first_of<count>(step));
    }

    template <int count>
    __forceinline__ void write_row(T* tensor, int step, const List<T, count>& list) const {
        unrolled<count>([&](int i) { store(tensor + first_of<count>(step), i * packs, list[i]); });
    }

    template <int count>
    static __forceinline__ List<T, count> narrowed(const List<float, count>& wide) {
        List<T, count> list;
        unrolled<count>([&](int i) { list[i] = rounded<T>(wide[i]); });
        return list;
    }

    bool has_output(int step) const { return R::returns_sequence || step == walk_.last_step(); }

    unsigned output_index(int step) const {
        const unsigned row = R::returns_sequence ? sample_ * walk_.steps + step : sample_;
        return (row * R::directions + blockIdx.z) * packs + pack_;
    }

    Course<T> course_;
    lamina::SequenceWalk walk_;
    T* output_;
    unsigned sample_;
    unsigned pack_;

private:
    template <int count>
    unsigned first_of(int step) const {
        return ((sample_ * walk_.steps + step) * count * packs + pack_) * R::lanes;
    }
};

/// `read` gives what a turn needs from memory, `take` does the turn, and `write` stores its outcome.
template <class R, bool is_forward = R::is_forward>
class Cells : public CellPlace<R> {
    using Place = CellPlace<R>;
    using T = typename R::T;
    using Cell = typename R::Cell;

public:
    static constexpr int sum_count = Cell::gates;
    static constexpr int operand_count = 1;

    using Arrival = Fetched<T, R::lanes, Cell::gates>;
    using Totals = PackList<float, R::lanes, sum_count>;

    struct Outcome {
        PackList<T, R::lanes, operand_count> operands;
        PackList<T, R::lanes, Cell::slope_count> slopes;
    };

    __forceinline__ Cells(const Recurrence<T>& all, unsigned sample, unsigned pack) : Place(all, sample, pack) {
        if (!this->course_.input_bias) return;
        unrolled<Cell::gates>([&](int gate) {
            input_bias_[gate] = load<R::lanes>(this->course_.input_bias, gate * Place::packs + pack);
            state_bias_[gate] = load<R::lanes>(this->course_.state_bias, gate * Place::packs + pack);
        });
    }

    __forceinline__ Arrival read(int turn) const {
        return this->template read_row<Cell::gates>(this->course_.gates, this->walk_.step_at(turn));
    }

    __forceinline__ Outcome take(int turn, const Arrival& projected, const Totals& sums,
                                 Pack<float, R::lanes>& carried) const {
        const bool is_within = this->walk_.step_at(turn) < this->walk_.length;
        PackList<float, R::lanes, 1> state;
        PackList<float, R::lanes, Cell::slope_count> slopes;
        unrolled<R::lanes>([&](int lane) {
            float x[Cell::gates], r[Cell::gates], own_slopes[Cell::slope_count];
            unrolled<Cell::gates>([&](int gate) {
                x[gate] = projected[gate][lane] + input_bias_[gate][lane];
                r[gate] = sums[gate][lane] + state_bias_[gate][lane];
            });
            float kept = carried[lane];
            const float next = Cell::advance(x, r, kept, own_slopes);
            state[0].set(lane, is_within ? next : 0);
            carried.set(lane, is_within ? kept : 0);
            unrolled<Cell::slope_count>([&](int i) { slopes[i].set(lane, own_slopes[i]); });
        });
        return {Place::narrowed(state), Place::narrowed(slopes)};
    }

    __forceinline__ void write(int turn, const Outcome& outcome) const {
        const int step = this->walk_.step_at(turn);
        if (this->has_output(step)) store(this->output_, this->output_index(step), outcome.operands[0]);
        if constexpr (R::trains) {
            this->write_row(this->course_.slopes, step, outcome.slopes);
            // No step comes after the last, so that turn gives the first one its zeros.
            const bool is_last = turn + 1 == this->walk_.steps;
            this->write_row(this->course_.states, this->walk_.step_at(is_last ? 0 : turn + 1),
                            is_last ? decltype(outcome.operands){} : outcome.operands);
        }
    }

private:
    Totals input_bias_{};
    Totals state_bias_{};
};

template <class R>
class Cells<R, false> : public CellPlace<R> {
    using Place = CellPlace<R>;
    using T = typename R::T;
    using Cell = typename R::Cell;

public:
    static constexpr int sum_count = 1;
    static constexpr int operand_count = Cell::gates;

    using Totals = PackList<float, R::lanes, sum_count>;

    struct Arrival {
        Fetched<T, R::lanes, Cell::slope_count> slopes;
        Fetched<T, R::lanes, 1> delta;
    };

    struct Outcome {
        PackList<T, R::lanes, operand_count> operands;
        PackList<T, R::lanes, Cell::gates> gate_deltas;
    };

    using Place::Place;

    __forceinline__ Arrival read(int turn) const {
        const int step = step_at(turn);
        Arrival arrival{this->template read_row<Cell::slope_count>(this->course_.slopes, step), {}};
        if (this->has_output(step))
            arrival.delta = Place::template fetch<1>(this->output_ + this->output_index(step) * R::lanes);
        return arrival;
    }

    __forceinline__ Outcome take(int turn, const Arrival& arrival, const Totals& sums,
                                 Pack<float, R::lanes>& carried) const {
        const bool is_within = step_at(turn) < this->walk_.length;
        PackList<float, R::lanes, Cell::gates> state_deltas;
        PackList<float, R::lanes, Cell::gates> gate_deltas;
        unrolled<R::lanes>([&](int lane) {
            float slopes[Cell::slope_count], dx[Cell::gates], dr[Cell::gates];
            unrolled<Cell::slope_count>([&](int i) { slopes[i] = arrival.slopes[i][lane]; });
            float kept = carried[lane];
            Cell::retreat(slopes, sums[0][lane] + arrival.delta[0][lane], kept, dx, dr);
            carried.set(lane, is_within ? kept : 0);
            unrolled<Cell::gates>([&](int gate) {
                state_deltas[gate].set(lane, is_within ? dr[gate] : 0);
                gate_deltas[gate].set(lane, is_within ? dx[gate] : 0);
            });
        });
        return {Place::narrowed(state_deltas), Place::narrowed(gate_deltas)};
    }

    __forceinline__ void write(int turn, const Outcome& outcome) const {
        this->write_row(this->course_.gates, step_at(turn), outcome.gate_deltas);
        if constexpr (!Cell::has_one_delta)
            this->write_row(this->course_.state_deltas, step_at(turn), outcome.operands);
    }

private:
    int step_at(int turn) const { return this->walk_.step_at(this->walk_.steps - 1 - turn); }
};

/// What one direction hands from turn to turn, with a row for each sample.
template <class T>
struct Handover {
    const T* sums;
    T* operands;
    float* carried;
};

template <class T>
struct Handovers {
    Handover<T> directions[2];
    unsigned sum_pitch;
    unsigned operand_pitch;
};

/// One turn of any number of units. The products are made between launches.
template <class R>
__global__ void __launch_bounds__(block_size)
    recurrent_turn(const __grid_constant__ Recurrence<typename R::T> all,
                   const __grid_constant__ Handovers<typename R::T> handovers, unsigned turn) {
    using Own = Cells<R>;
    constexpr unsigned packs = R::units / R::lanes;
    const unsigned sample = thread_index() / packs;
    const unsigned pack = thread_index() % packs;
    wait_for_earlier_steps();
    if (sample >= all.samples) return;

    const Handover<typename R::T> handover = handovers.directions[blockIdx.z];
    const Own cells(all, sample, pack);
    typename Own::Totals sums{};
    Pack<float, R::lanes> carried{};
    if (turn > 0) {
        carried = load<R::lanes>(handover.carried, thread_index());
        unrolled<Own::sum_count>([&](int i) {
            const auto stored = load<R::lanes>(handover.sums + sample * handovers.sum_pitch, i * packs + pack);
            unrolled<R::lanes>([&](int lane) { sums[i].set(lane, stored[lane]); });
        });
    }

    const auto outcome = cells.take(turn, cells.read(turn), sums, carried);
    cells.write(turn, outcome);
    store(handover.carried, thread_index(), carried);
    unrolled<Own::operand_count>([&](int i) {
        store(handover.operands + sample * handovers.operand_pitch, i * packs + pack, outcome.operands[i]);
    });
}
