#pragma once

// Two sets of formulas as one, all as in formulas.cuh: the second is given what the first returns. The first may be
// written by hand, and so read what no Symbol can, such as other pixels.

#include <lamina/cuda/device/formulas.cuh>

/// For formulas without sums or values for each channel to derive from.
struct PlainFormulas {
    static constexpr int sum_count = 0;
    static constexpr bool one_channel = false, has_ending = false;
    struct Channel {};

    Channel channel(unsigned) const { return {}; }

    template <class Own>
    void end(unsigned, const Own&, const float*) const {}
};

template <class First, class Second>
struct Composed {
    static constexpr int lanes = Second::lanes;
    static constexpr int sum_count = First::sum_count + Second::sum_count;
    static constexpr int load_count = First::load_count + Second::load_count;
    static constexpr bool one_channel = false, has_ending = First::has_ending || Second::has_ending;

    struct Channel {
        typename First::Channel first;
        typename Second::Channel second;
    };

    struct Packs {
        typename First::Packs first;
        typename Second::Packs second;
    };

    __forceinline__ Channel channel(unsigned channel) const {
        return {first.channel(channel), second.channel(Second::one_channel ? 0 : channel)};
    }

    __forceinline__ Packs read(unsigned index) const { return {first.read(index), second.read(index)}; }

    __forceinline__ void compute(unsigned index, const Packs& packs, const Channel (&channels)[lanes],
                                 Sums<sum_count, lanes>& sums) const {
        typename First::Channel first_channels[lanes];
        typename Second::Channel second_channels[lanes];
        unrolled<lanes>([&](int lane) {
            first_channels[lane] = channels[lane].first;
            second_channels[lane] = channels[lane].second;
        });
        Sums<First::sum_count, lanes> first_sums;
        Sums<Second::sum_count, lanes> second_sums;
        first_sums.for_each([&](int i, int lane, float& sum) { sum = sums.values[i][lane]; });
        second_sums.for_each([&](int i, int lane, float& sum) { sum = sums.values[First::sum_count + i][lane]; });

        const auto given = first.compute(index, packs.first, first_channels, first_sums);
        second.compute(index, packs.second, second_channels, second_sums, given);

        first_sums.for_each([&](int i, int lane, float sum) { sums.values[i][lane] = sum; });
        second_sums.for_each([&](int i, int lane, float sum) { sums.values[First::sum_count + i][lane] = sum; });
    }

    __forceinline__ void end(unsigned channel, const Channel& own, const float* totals) const {
        first.end(channel, own.first, totals);
        if (!Second::one_channel || channel == 0) second.end(channel, own.second, totals + First::sum_count);
    }

    First first;
    Second second;
};
