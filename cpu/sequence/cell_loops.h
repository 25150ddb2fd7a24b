#pragma once

#include <lamina/cpu/sequence/loops.h>
#include <lamina/cpu/sequence/vectors.h>
#include <lamina/operators/recurrent/cell_map.h>

namespace lamina::cpu::inline LAMINA_VECTORS {

// NOLINTBEGIN(modernize-avoid-c-arrays): a template argument would lose the vector's attribute.
template <class Cell, bool rounds>
class CellLoops {
public:
    [[gnu::flatten]] static void advance(const CellTurn turn) {
        for_each_vector(
            turn,
            [&](Index sample, Index unit, float* saved) {
                V x[gates];
                V r[gates];
                V slopes[Cell::slope_count + 1]{};
                for (int gate = 0; gate < gates; ++gate) {
                    const Index column = unit * gates + gate * lanes;
                    __builtin_prefetch(turn.of_input[sample + 1] + column);
                    x[gate] = Simd::read(turn.of_input[sample] + column) + Simd::read(turn.input_bias + column);
                    r[gate] = Simd::read(turn.of_state[sample] + column) + Simd::read(turn.state_bias + column);
                }
                V carried = Simd::read(turn.carried[sample] + unit);
                Simd::write(turn.state[sample] + unit, Cell::advance(x, r, carried, slopes));
                Simd::write(turn.carried[sample] + unit, carried);
                for (int i = 0; saved && i < words; ++i)
                    Simd::write(saved + i * lanes, rounds ? paired(slopes[2 * i], slopes[2 * i + 1]) : slopes[i]);
            },
            [&](Index sample, Index unit) { Simd::write(turn.state[sample] + unit, V{}); });
    }

    [[gnu::flatten]] static void retreat(const CellTurn turn) {
        const auto write_deltas = [&](Index sample, Index unit, const V* dx, const V* dr) {
            for (int gate = 0; gate < gates; ++gate) {
                const Index column = unit * gates + gate * lanes;
                Simd::write(turn.of_input[sample] + column, dx[gate]);
                Simd::add_to(turn.bias_deltas[0] + column, dx[gate]);
                if (Cell::has_one_delta) continue;
                Simd::write(turn.of_state[sample] + column, dr[gate]);
                Simd::add_to(turn.bias_deltas[1] + column, dr[gate]);
            }
        };
        for_each_vector(
            turn,
            [&](Index sample, Index unit, const float* saved) {
                V slopes[Cell::slope_count];
                V dx[gates];
                V dr[gates];
                for (int i = 0; i < Cell::slope_count; ++i)
                    slopes[i] =
                        rounds ? half_of(Simd::read(saved + i / 2 * lanes), i % 2) : Simd::read(saved + i * lanes);
                V carried = Simd::read(turn.carried[sample] + unit);
                Cell::retreat(slopes, Simd::read(turn.state[sample] + unit), carried, dx, dr);
                Simd::write(turn.carried[sample] + unit, carried);
                write_deltas(sample, unit, dx, dr);
            },
            [&](Index sample, Index unit) {
                const V zeros[gates]{};
                write_deltas(sample, unit, zeros, zeros);
            });
    }

private:
    using V = Simd::Value;
    using Bits = Simd::Bits;
    static constexpr Index lanes = Simd::lanes;
    static constexpr int gates = Cell::gates;
    static constexpr int words = rounds ? (Cell::slope_count + 1) / 2 : Cell::slope_count;

    static V paired(V low, V high) {
        const auto rounded = [](V value) { return reinterpret_cast<Bits>(value) + 0x8000U; };
        return reinterpret_cast<V>(rounded(low) >> 16U | (rounded(high) & 0xffff0000U));
    }

    static V half_of(V word, bool is_high) {
        const auto bits = reinterpret_cast<Bits>(word);
        return reinterpret_cast<V>(is_high ? bits & 0xffff0000U : bits << 16U);
    }

    template <class Within, class Beyond>
    static void for_each_vector(const CellTurn& turn, const Within& within, const Beyond& beyond) {
        for (Index sample = 0; sample < turn.samples; ++sample)
            if (turn.step < turn.lengths[sample])
                for (Index unit = 0; unit < turn.units; unit += lanes)
                    within(sample, unit, turn.slopes ? turn.slopes + (sample * turn.units + unit) * words : nullptr);
            else
                for (Index unit = 0; unit < turn.units; unit += lanes) beyond(sample, unit);
    }
};
// NOLINTEND(modernize-avoid-c-arrays)

template <class Action>
void with_cell_loops(const CellTurn& turn, const Action& action) {
    const auto with = [&]<class Cell>(Cell) {
        turn.rounds_slopes ? action(CellLoops<Cell, true>{}) : action(CellLoops<Cell, false>{});
    };
    switch (turn.cell) {
        case RecurrentOp::Cell::Tanh: return with(TanhCell<Simd>{});
        case RecurrentOp::Cell::Relu: return with(ReluCell<Simd>{});
        case RecurrentOp::Cell::Lstm: return with(LstmCell<Simd>{});
        case RecurrentOp::Cell::Gru: return with(GruCell<Simd>{});
    }
}

inline void advance_cells(const CellTurn& turn) {
    with_cell_loops(turn, [&](auto loops) { loops.advance(turn); });
}

inline void retreat_cells(const CellTurn& turn) {
    with_cell_loops(turn, [&](auto loops) { loops.retreat(turn); });
}

}  // namespace lamina::cpu::inline LAMINA_VECTORS
