#pragma once

#include <lamina/cpu/sequence/loops.h>
#include <lamina/cpu/sequence/vector_math.h>
#include <lamina/operators/recurrent/cell_map.h>

namespace lamina::cpu::inline LAMINA_VECTORS {

template <class Cell, bool rounds>
class CellLoops {
public:
    [[gnu::flatten]] static void advance(const CellTurn turn) {
        for_each_cell(
            turn,
            [&](Index sample, Index unit, float* saved) {
                Vectors<gates> x;
                Vectors<gates> r;
                Vectors<Cell::slope_count + 1> slopes{};
                for (int gate = 0; gate < gates; ++gate) {
                    const Index column = unit * gates + gate * lanes;
                    __builtin_prefetch(turn.of_input[sample + 1] + column);
                    x[gate] = load(turn.of_input[sample] + column) + load(turn.input_bias + column);
                    r[gate] = load(turn.of_state[sample] + column) + load(turn.state_bias + column);
                }
                Vector carried = load(turn.carried[sample] + unit);
                store(turn.state[sample] + unit, Cell::advance(x.data(), r.data(), carried, slopes.data()));
                store(turn.carried[sample] + unit, carried);
                for (int i = 0; saved && i < words; ++i)
                    store(saved + i * lanes, rounds ? paired(slopes[2 * i], slopes[2 * i + 1]) : slopes[i]);
            },
            [&](Index sample, Index unit) { store(turn.state[sample] + unit, Vector{}); });
    }

    [[gnu::flatten]] static void retreat(const CellTurn turn) {
        const auto write_deltas = [&](Index sample, Index unit, const Vectors<gates>& dx, const Vectors<gates>& dr) {
            for (int gate = 0; gate < gates; ++gate) {
                const Index column = unit * gates + gate * lanes;
                store(turn.of_input[sample] + column, dx[gate]);
                accumulate(turn.bias_deltas[0] + column, dx[gate]);
                if (Cell::has_one_delta) continue;
                store(turn.of_state[sample] + column, dr[gate]);
                accumulate(turn.bias_deltas[1] + column, dr[gate]);
            }
        };
        for_each_cell(
            turn,
            [&](Index sample, Index unit, const float* saved) {
                Vectors<Cell::slope_count> slopes;
                Vectors<gates> dx;
                Vectors<gates> dr;
                for (int i = 0; i < Cell::slope_count; ++i)
                    slopes[i] = rounds ? half_of(load(saved + i / 2 * lanes), i % 2) : load(saved + i * lanes);
                Vector carried = load(turn.carried[sample] + unit);
                Cell::retreat(slopes.data(), load(turn.state[sample] + unit), carried, dx.data(), dr.data());
                store(turn.carried[sample] + unit, carried);
                write_deltas(sample, unit, dx, dr);
            },
            [&](Index sample, Index unit) {
                const Vectors<gates> zeros{};
                write_deltas(sample, unit, zeros, zeros);
            });
    }

private:
    using Bits [[gnu::vector_size(vector_bytes)]] = std::uint32_t;
    static constexpr int gates = Cell::gates;
    static constexpr int words = rounds ? (Cell::slope_count + 1) / 2 : Cell::slope_count;

    static Vector paired(Vector low, Vector high) {
        const auto rounded = [](Vector value) { return reinterpret_cast<Bits>(value) + 0x8000U; };
        return reinterpret_cast<Vector>(rounded(low) >> 16U | (rounded(high) & 0xffff0000U));
    }

    static Vector half_of(Vector word, bool is_high) {
        const auto bits = reinterpret_cast<Bits>(word);
        return reinterpret_cast<Vector>(is_high ? bits & 0xffff0000U : bits << 16U);
    }

    template <class Within, class Beyond>
    static void for_each_cell(const CellTurn& turn, const Within& within, const Beyond& beyond) {
        for (Index sample = 0; sample < turn.samples; ++sample)
            if (turn.step < turn.lengths[sample])
                for (Index unit = 0; unit < turn.units; unit += lanes)
                    within(sample, unit, turn.slopes ? turn.slopes + (sample * turn.units + unit) * words : nullptr);
            else
                for (Index unit = 0; unit < turn.units; unit += lanes) beyond(sample, unit);
    }
};

template <class Action>
void with_cell_loops(const CellTurn& turn, const Action& action) {
    const auto with = [&]<class Cell>(Cell) {
        turn.rounds_slopes ? action(CellLoops<Cell, true>{}) : action(CellLoops<Cell, false>{});
    };
    switch (turn.cell) {
        case RecurrentOp::Cell::Tanh: return with(TanhCell<VectorMath>{});
        case RecurrentOp::Cell::Relu: return with(ReluCell<VectorMath>{});
        case RecurrentOp::Cell::Lstm: return with(LstmCell<VectorMath>{});
        case RecurrentOp::Cell::Gru: return with(GruCell<VectorMath>{});
    }
}

inline void advance_cells(const CellTurn& turn) {
    with_cell_loops(turn, [&](auto loops) { loops.advance(turn); });
}

inline void retreat_cells(const CellTurn& turn) {
    with_cell_loops(turn, [&](auto loops) { loops.retreat(turn); });
}

}  // namespace lamina::cpu::inline LAMINA_VECTORS
