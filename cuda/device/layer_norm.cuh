#pragma once

// Layer norm and RMS norm. A `Norm` is a printed struct with the element `Type`, the `lanes` of a pack, the `packs` of
// a row, and whether it `is_centred` and `has_bias`.

#include <lamina/cuda/device/formulas.cuh>
#include <lamina/cuda/device/row_team.cuh>

/// A team of neighbouring threads has a row, which it holds in registers unless that is very wide.
template <class Norm, int team, class T = typename Norm::Type>
__global__ void __launch_bounds__(block_size) layer_norm(const T* x, const float* weight, const float* bias, T* y,
                                                         float2* statistics, unsigned rows, float epsilon) {
    constexpr int lanes = Norm::lanes;
    constexpr int turns = (Norm::packs - 1) / team + 1;
    constexpr bool is_held = turns <= 16;
    constexpr float share = 1.0F / (Norm::packs * lanes);
    const bool exists = thread_index() / team < rows;
    const unsigned row = rows - 1 - min(thread_index() / team, rows - 1);
    const auto for_each_pack = [&](const auto& action) {
#pragma unroll(is_held ? turns : 4)
        for (int turn = 0; turn < turns; ++turn)
            if (const unsigned pack = turn * team + threadIdx.x % team; pack < Norm::packs) action(turn, pack);
    };

    wait_for_earlier_steps();
    Pack<T, lanes> held[is_held ? turns : 1];
    const auto read = [&](unsigned pack) { return load<lanes>(x, row * Norm::packs + pack); };
    if constexpr (is_held) for_each_pack([&](int turn, unsigned pack) { held[turn] = read(pack); });
    const auto values_at = [&](int turn, unsigned pack) { return is_held ? held[turn] : read(pack); };
    const auto mean_of = [&](const auto& term) {
        float total = 0;
        for_each_pack([&](int turn, unsigned pack) {
            const Pack<T, lanes> values = values_at(turn, pack);
            unrolled<lanes>([&](int lane) { total += term(values[lane]); });
        });
        return team_sum<team>(total) * share;
    };

    const float mean = Norm::is_centred ? mean_of([](float value) { return value; }) : 0;
    const float gain = rsqrtf(mean_of([&](float value) { return (value - mean) * (value - mean); }) + epsilon);
    if (!exists) return;
    if (threadIdx.x % team == 0) statistics[row] = {mean, gain};
    for_each_pack([&](int turn, unsigned pack) {
        const Pack<T, lanes> values = values_at(turn, pack);
        const Pack<float, lanes> weights = load<lanes>(weight, pack);
        Pack<float, lanes> result = Norm::has_bias ? load<lanes>(bias, pack) : Pack<float, lanes>{};
        unrolled<lanes>([&](int lane) { result.values[lane] += (values[lane] - mean) * gain * weights[lane]; });
        store(y, row * Norm::packs + pack, rounded<T>(result));
    });
}

/// Those of the epilogue, then the gradients of the weight and of the bias.
template <class Formulas>
constexpr int all_sums = Formulas::sum_count + 2;

/// The input's delta, with a sweep as its epilogue. A thread keeps to one pack of channels, so that its sums stay in
/// registers, and `columns` threads have a band of a row. The block leaves its sums in its row of `partial_sums`.
template <class Norm, int columns, class Formulas, class T = typename Norm::Type>
__global__ void __launch_bounds__(block_size, 2)
    layer_norm_delta(const T* x, const T* dy, const float* weight, const float2* statistics, unsigned rows,
                     const __grid_constant__ Formulas formulas, float* partial_sums) {
    constexpr int lanes = Norm::lanes;
    constexpr int at_once = 2;
    constexpr int height = block_size / columns;
    constexpr int team = columns < 32 ? columns : 32;
    constexpr int teams = columns / team;
    constexpr float share = 1.0F / (Norm::packs * lanes);
    __shared__ float2 row_sums[2][at_once][height][teams];
    __shared__ Pack<float, lanes> channel_sums[height][columns];

    const unsigned column = threadIdx.x % columns;
    const unsigned line = threadIdx.x / columns;
    const bool is_active = blockIdx.x * columns + column < Norm::packs;
    const unsigned pack = is_active ? blockIdx.x * columns + column : 0;

    wait_for_earlier_steps();
    const Channels channels(formulas, pack);
    const Pack<float, lanes> weights = load<lanes>(weight, pack);
    Sums<Formulas::sum_count, lanes> sums;
    Sums<2, lanes> gradients;

    for (unsigned first = blockIdx.y * height * at_once, lap = 0; first < rows;
         first += gridDim.y * height * at_once, lap ^= 1) {
        const auto exists = [&](int i) { return is_active && first + i * height + line < rows; };
        const auto row = [&](int i) { return rows - 1 - min(first + i * height + line, rows - 1); };
        Pack<T, lanes> inputs[at_once] = {};
        Pack<T, lanes> deltas[at_once] = {};
        typename Formulas::Packs packs[at_once];
        float2 known[at_once];
        unrolled<at_once>([&](int i) {
            known[i] = statistics[row(i)];
            if (!exists(i)) return;
            inputs[i] = load<lanes>(x, row(i) * Norm::packs + pack);
            deltas[i] = load<lanes>(dy, row(i) * Norm::packs + pack);
            packs[i] = formulas.read(row(i) * Norm::packs + pack);
        });

        // The next turn's rows come to the cache while this one computes.
        const unsigned ahead = gridDim.y * height * at_once;
        if (is_active && column % (128 / sizeof(Pack<T, lanes>)) == 0)
            unrolled<at_once>([&](int i) {
                if (row(i) < ahead) return;
                const unsigned next = (row(i) - ahead) * Norm::packs + pack;
                prefetch_elements(x + next * lanes, 1);
                prefetch_elements(dy + next * lanes, 1);
                formulas.prefetch(next, 1);
            });

        // The sums of the weighted delta, and of that times the normalised input.
        float2 totals[at_once] = {};
        unrolled<at_once>([&](int i) {
            const auto add = [&](const Pack<T, lanes>& input, const Pack<T, lanes>& delta,
                                 const Pack<float, lanes>& scales) {
                unrolled<lanes>([&](int lane) {
                    totals[i].x += delta[lane] * scales[lane];
                    totals[i].y += delta[lane] * scales[lane] * (input[lane] - known[i].x);
                });
            };
            if constexpr (Norm::packs <= columns)
                add(inputs[i], deltas[i], weights);
            else
                for (unsigned other = column; other < Norm::packs; other += columns)
                    add(load<lanes>(x, row(i) * Norm::packs + other), load<lanes>(dy, row(i) * Norm::packs + other),
                        load<lanes>(weight, other));
            totals[i] = {team_sum<team>(totals[i].x), team_sum<team>(totals[i].y)};
            if (teams > 1 && column % team == 0) row_sums[lap][i][line][column / team] = totals[i];
        });
        if constexpr (teams > 1) __syncthreads();

        unrolled<at_once>([&](int i) {
            if (!exists(i)) return;
            float2 total = teams > 1 ? float2{} : totals[i];
            unrolled<(teams > 1 ? teams : 0)>([&](int k) {
                const float2 part = row_sums[lap][i][line][k];
                total = {total.x + part.x, total.y + part.y};
            });
            const float gain = known[i].y;
            const float mean = Norm::is_centred ? total.x * share : 0;
            const float along = total.y * gain * share;
            Pack<float, lanes> result;
            unrolled<lanes>([&](int lane) {
                const float normalised = (inputs[i][lane] - known[i].x) * gain;
                gradients.values[0][lane] += deltas[i][lane] * normalised;
                gradients.values[1][lane] += deltas[i][lane];
                result.set(lane, (deltas[i][lane] * weights[lane] - mean - normalised * along) * gain);
            });
            formulas.compute(row(i) * Norm::packs + pack, packs[i], channels.lanes, sums, result);
        });
    }

    const auto leave = [&](int sum, const float (&values)[lanes]) {
        Pack<float, lanes> total;
        unrolled<lanes>([&](int lane) { total.set(lane, values[lane]); });
        __syncthreads();
        channel_sums[line][column] = total;
        __syncthreads();
        if (line > 0 || !is_active) return;
        for (int other = 1; other < height; ++other)
            unrolled<lanes>([&](int lane) { total.values[lane] += channel_sums[other][column][lane]; });
        store(partial_sums, (blockIdx.y * all_sums<Formulas> + sum) * Norm::packs + pack, total);
    };
    unrolled<Formulas::sum_count>([&](int sum) { leave(sum, sums.values[sum]); });
    unrolled<2>([&](int sum) { leave(Formulas::sum_count + sum, gradients.values[sum]); });
}

/// Adds up what `blocks` blocks have left, with a block for each eight channels, and ends the sweep.
template <class Norm, class Formulas>
__global__ void __launch_bounds__(block_size)
    layer_norm_sums(const float* partial_sums, unsigned blocks, const __grid_constant__ Formulas formulas,
                    float* weight_gradient, float* bias_gradient) {
    constexpr unsigned channels = Norm::packs * Norm::lanes;
    constexpr int count = all_sums<Formulas>;
    constexpr int height = block_size / 8;
    constexpr int in_flight = 13;
    __shared__ float parts[count][height][8];
    const unsigned channel = blockIdx.x * 8 + threadIdx.x % 8;
    wait_for_earlier_steps();

    float totals[count] = {};
    for (unsigned first = threadIdx.x / 8; first < blocks && channel < channels; first += in_flight * height) {
        float terms[in_flight][count];
        unrolled<in_flight * count>([&](int i) {
            const unsigned block = first + i / count * height;
            terms[i / count][i % count] =
                block < blocks ? partial_sums[(block * count + i % count) * channels + channel] : 0;
        });
        unrolled<in_flight * count>([&](int i) { totals[i % count] += terms[i / count][i % count]; });
    }
    unrolled<count>([&](int sum) { parts[sum][threadIdx.x / 8][threadIdx.x % 8] = totals[sum]; });
    __syncthreads();
    if (threadIdx.x >= 8 || channel >= channels) return;

    unrolled<count*(height - 1)>([&](int i) { totals[i % count] += parts[i % count][i / count + 1][threadIdx.x]; });
    if constexpr (Formulas::has_ending) formulas.end(channel, formulas.channel(channel), totals);
    weight_gradient[channel] = totals[count - 2];
    if constexpr (Norm::has_bias) bias_gradient[channel] = totals[count - 1];
}
