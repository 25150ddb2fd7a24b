#pragma once

// Cross-entropy for kernels in which a team of threads has a row of logits.

#include <lamina/cuda/device/cross_entropy_row.cuh>
#include <lamina/cuda/device/formulas.cuh>

/// It writes the terms if it `scores`, and the logits' delta if it `learns`. `TermDelta` returns each term's delta.
template <class T, class TermDelta, bool scores, bool learns, bool ignores_padding>
struct CrossEntropy {
    /// What can be read before the logits are known.
    struct Row {
        unsigned label;
        float delta;
    };

    __forceinline__ Row read(unsigned row) const {
        Sums<0, 1> none;
        const Channels channels(term_delta, 0);
        return {static_cast<unsigned>(labels[row]),
                term_delta.compute(row, term_delta.read(row), channels.lanes, none)[0]};
    }

    template <class Team>
    __forceinline__ void compute(const Team& team, unsigned columns, const Row& known) const {
        const CrossEntropyRow row(team, logits, {class_weights, smoothing, columns}, known.label);
        const bool counts = !ignores_padding || known.label != ~0U;
        if constexpr (learns) row.write_deltas(deltas, [&](float slope) { return counts ? slope * known.delta : 0; });
        if constexpr (scores) {
            const float term = row.term();
            const float hit = row.hit();
            if (!team.leads()) return;
            terms[team.row] = counts ? term : 0;
            hits[team.row] = hit;
            if (weights) weights[team.row] = counts ? row.target.weight(row.label) : 0;
        }
    }

    TermDelta term_delta;
    const T* logits;
    const int* labels;
    float* terms;
    float* hits;
    float* weights;
    T* deltas;
    const float* class_weights;
    float smoothing;
};

template <class Loss, class Team>
__global__ void __launch_bounds__(block_size) cross_entropy(const Loss loss, unsigned rows, unsigned columns) {
    const Team team(rows, columns);
    wait_for_earlier_steps();
    loss.compute(team, columns, loss.read(min(team.row, rows - 1)));
}

constexpr int wide_block = 512;

/// Shares out `use(i, read(i))` among the block, with several reads in flight.
template <class Read, class Use>
__forceinline__ void transfer_packs(unsigned count, const Read& read, const Use& use) {
    constexpr int in_flight = 4;
#pragma unroll 1
    for (unsigned first = threadIdx.x; first < count; first += in_flight * wide_block) {
        decltype(read(0)) packs[in_flight];
        unrolled<in_flight>([&](int i) { packs[i] = read(min(first + i * wide_block, count - 1)); });
        unrolled<in_flight>([&](int i) {
            if (first + i * wide_block < count) use(first + i * wide_block, packs[i]);
        });
    }
}

/// For a vocabulary's worth of classes, where smoothing has no class weights. A block has a row, which it reads from
/// memory once and from the cache once more, in the aligned packs that cover it.
template <class T, class TermDelta, bool scores, bool learns, bool ignores_padding>
__forceinline__ void compute_wide_row(const CrossEntropy<T, TermDelta, scores, learns, ignores_padding>& loss,
                                      unsigned columns) {
    constexpr int lanes = 16 / sizeof(T);
    const unsigned first = blockIdx.x * columns;

    // Calls `action(pack, its first column, values, is_whole)`, with -infinity for what belongs to other rows.
    const auto for_each_pack = [&](const auto& action) {
        const unsigned origin = first / lanes;
        const auto read = [&](unsigned i) { return load<lanes>(loss.logits, origin + i); };
        transfer_packs((first + columns - 1) / lanes + 1 - origin, read, [&](unsigned i, const Pack<T, lanes>& stored) {
            const unsigned pack = origin + i;
            const unsigned column = pack * lanes - first;
            const bool is_whole = column <= columns - lanes;
            Pack<float, lanes> values;
            unrolled<lanes>([&](int i) { values.set(i, stored[i]); });
            if (!is_whole)
                unrolled<lanes>([&](int i) { values.set(i, column + i < columns ? values[i] : -infinity()); });
            action(pack, column, values, is_whole);
        });
    };

    const auto known = loss.read(blockIdx.x);
    const bool counts = !ignores_padding || known.label != ~0U;
    const float label_logit = static_cast<float>(loss.logits[first + min(known.label, columns - 1)]);
    float own_largest = -3e38F;
    float own_total = 0;
    float own_logits = 0;
    for_each_pack([&](unsigned, unsigned column, const Pack<float, lanes>& values, bool) {
        float larger = own_largest;
        unrolled<lanes>([&](int i) { larger = fmaxf(larger, values[i]); });
        own_total *= __expf(own_largest - larger);
        own_largest = larger;
        unrolled<lanes>([&](int i) { own_total += __expf(values[i] - larger); });
        if (loss.smoothing > 0) unrolled<lanes>([&](int i) { own_logits += column + i < columns ? values[i] : 0; });
    });
    const float largest = team_reduce<wide_block>(own_largest, [](float a, float b) { return fmaxf(a, b); });
    const float total = team_sum<wide_block>(own_total * __expf(own_largest - largest));
    const float mean_logit = loss.smoothing > 0 ? team_sum<wide_block>(own_logits) / columns : 0;

    const WeightedTarget target{loss.class_weights, loss.smoothing, columns};
    const float on_label = target.on_label(known.label);
    const float gain = counts ? (on_label + loss.smoothing) / total * known.delta : 0;
    const float smoothed = counts ? loss.smoothing / columns * known.delta : 0;
    bool is_beaten = label_logit != largest;
    for_each_pack([&](unsigned pack, unsigned column, const Pack<float, lanes>& values, bool is_whole) {
        if (scores && own_largest == largest)
            unrolled<lanes>([&](int i) { is_beaten |= values[i] == largest && column + i < known.label; });
        if constexpr (learns) {
            Pack<float, lanes> slopes;
            unrolled<lanes>([&](int i) { slopes.set(i, __expf(values[i] - largest) * gain - smoothed); });
            if (counts && known.label - column < lanes)
                unrolled<lanes>(
                    [&](int i) { slopes.values[i] -= column + i == known.label ? on_label * known.delta : 0; });
            const Pack<T, lanes> result = rounded<T>(slopes);
            if (is_whole) return store(loss.deltas, pack, result);
            unrolled<lanes>([&](int i) {
                if (column + i < columns) loss.deltas[pack * lanes + i] = result.values[i];
            });
        }
    });

    if constexpr (scores) {
        const bool is_hit = !__syncthreads_or(is_beaten) && known.label < columns;
        if (threadIdx.x > 0) return;
        const auto surprise = [&](float logit) { return logf(total) + (largest - logit); };
        loss.terms[blockIdx.x] = counts ? on_label * surprise(label_logit) + loss.smoothing * surprise(mean_logit) : 0;
        loss.hits[blockIdx.x] = is_hit ? 1 : 0;
        if (loss.weights) loss.weights[blockIdx.x] = counts ? target.weight(known.label) : 0;
    }
}

template <class Loss>
__global__ void __launch_bounds__(wide_block, 2)
    wide_cross_entropy(const Loss loss, unsigned /*rows*/, unsigned columns) {
    wait_for_earlier_steps();
    compute_wide_row(loss, columns);
}
