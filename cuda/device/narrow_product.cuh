#pragma once

// A product with a few units, such as a classifier's last. It only moves its input, so it needs no tensor cores.
// `Shape` supplies the type T; inputs and units; and for the forward pass lanes, and the width of the team for a row.

#include <lamina/cuda/device/composed.cuh>
#include <lamina/cuda/device/row_team.cuh>

/// Stands in for a loss.
struct NoLoss {
    unsigned read(unsigned) const { return 0; }

    template <class Team>
    void compute(const Team&, unsigned, unsigned) const {}

    unsigned unused;
};

/// `Epilogue` has one lane. `Loss` finds the row's results in memory.
template <class Shape, class Epilogue, class Loss>
__global__ void __launch_bounds__(block_size)
    narrow_product(const typename Shape::T* x, const typename Shape::T* weights, unsigned rows, const Epilogue epilogue,
                   const Loss loss) {
    constexpr int lanes = Shape::lanes;
    constexpr unsigned packs = Shape::inputs / lanes;
    const RowTeam<Shape::width> team(rows, Shape::units);
    const unsigned row = min(team.row, rows - 1);
    const unsigned member = threadIdx.x % Shape::width;
    const unsigned own_unit = min(member, Shape::units - 1U);
    const unsigned index = row * Shape::units + own_unit;

    wait_for_earlier_steps();

    // Or the warps would wait for each line of the weights in turn.
    constexpr unsigned line = 128 / sizeof(*weights);
    for (unsigned i = threadIdx.x * line; i < Shape::units * Shape::inputs; i += block_size * line)
        asm volatile("prefetch.global.L1 [%0];" ::"l"(weights + i));

    const Channels channels(epilogue, own_unit);
    const typename Epilogue::Packs others = epilogue.read(index);
    const auto known = loss.read(row);

    float sums[Shape::units] = {};
    constexpr int turns = (packs - 1) / Shape::width + 1;
    constexpr int in_flight = turns < 8 ? turns : 8;
#pragma unroll 1
    for (unsigned first = member; first < packs; first += in_flight * Shape::width) {
        const auto is_inside = [&](int turn) {
            return packs % (in_flight * Shape::width) == 0 || first + turn * Shape::width < packs;
        };
        Pack<typename Shape::T, lanes> batch[in_flight];
        unrolled<in_flight>([&](int turn) {
            batch[turn] = load<lanes>(x + (row * packs + first) * lanes, is_inside(turn) ? turn * Shape::width : 0);
        });
        unrolled<in_flight>([&](int turn) {
            if (!is_inside(turn)) return;
            const Pack<float, lanes> inputs = widened(batch[turn]);
            unrolled<Shape::units>([&](int unit) {
                const auto factors = widened(load<lanes>(weights + first * lanes, unit * packs + turn * Shape::width));
                unrolled<lanes>([&](int lane) { sums[unit] += inputs[lane] * factors[lane]; });
            });
        });
    }

    Pack<float, 1> result{};
    unrolled<Shape::units>([&](int unit) {
        sums[unit] = team_sum<Shape::width>(sums[unit]);
        if (unit == own_unit) result.values[0] = sums[unit];
    });
    Sums<0, 1> none;
    if (member == own_unit && team.row < rows) epilogue.compute(index, others, channels.lanes, none, result);
    __syncwarp();
    loss.compute(team, Shape::units, known);
}

/// The backward pass as formulas over the input: they return its delta, and sum the gradient for each of its columns.
template <class Shape, int lanes, bool learns>
struct NarrowDelta {
    using T = typename Shape::T;
    static constexpr int sum_count = learns ? Shape::units : 0;
    static constexpr int load_count = 1;
    static constexpr bool has_ending = learns;

    struct Channel {
        float weights[Shape::units];
    };

    static constexpr int delta_lanes = Shape::units % 4 == 0 ? 4 : Shape::units % 2 == 0 ? 2 : 1;
    struct Packs {
        Pack<T, lanes> inputs;
        Pack<T, delta_lanes> deltas[Shape::units / delta_lanes];
    };

    __forceinline__ Channel channel(unsigned channel) const {
        Channel own;
        unrolled<Shape::units>(
            [&](int unit) { own.weights[unit] = static_cast<float>((weights + channel)[unit * Shape::inputs]); });
        return own;
    }

    __forceinline__ Packs read(unsigned index) const {
        Packs packs;
        if constexpr (learns) packs.inputs = load<lanes>(x, index);
        const T* row = deltas + index / (Shape::inputs / lanes) * Shape::units;
        unrolled<Shape::units / delta_lanes>([&](int i) { packs.deltas[i] = load<delta_lanes>(row, i); });
        return packs;
    }

    __forceinline__ Pack<float, lanes> compute(unsigned, const Packs& packs, const Channel (&channels)[lanes],
                                               Sums<sum_count, lanes>& sums) const {
        Pack<float, lanes> total{};
        unrolled<Shape::units>([&](int unit) {
            const float delta = widened(packs.deltas[unit / delta_lanes])[unit % delta_lanes];
            unrolled<lanes>([&](int lane) {
                total.values[lane] += delta * channels[lane].weights[unit];
                if constexpr (learns) sums.values[unit][lane] += delta * widened(packs.inputs)[lane];
            });
        });
        return total;
    }

    __forceinline__ void end(unsigned channel, const Channel&, const float* totals) const {
        unrolled<sum_count>([&](int unit) { gradient[unit * Shape::inputs + channel] = static_cast<T>(totals[unit]); });
    }

    const T* x;
    const T* weights;
    const T* deltas;
    T* gradient;
};
