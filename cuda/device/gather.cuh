#pragma once

#include <lamina/cuda/device/pack.cuh>

template <class T>
constexpr bool is_int = false;
template <>
constexpr bool is_int<int> = true;

/// Labels stay integers throughout, since a float would round those above 2^24.
template <class To, class From>
To convert(From value, float scale) {
    if constexpr (is_int<To> && requires { value + 1; })
        return static_cast<To>(value);
    else
        return static_cast<To>(static_cast<float>(value) * scale);
}

template <class From, class To, int lanes>
__global__ void gather(const From* samples, const int* order, const long long* position, To* batch, float scale,
                       unsigned packs_in_sample, unsigned packs) {
    const unsigned index = thread_index();
    if (index >= packs) return;

    const long long sample = order[*position + index / packs_in_sample];
    const Pack<From, lanes> stored = load<lanes>(samples + sample * packs_in_sample * lanes, index % packs_in_sample);
    Pack<To, lanes> converted;
    unrolled<lanes>([&](int lane) { converted.values[lane] = convert<To>(stored.values[lane], scale); });
    store(batch, index, converted);
}
