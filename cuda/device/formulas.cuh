#pragma once

// What a kernel needs to run printed formulas. Those are a struct with these members, where an index counts packs:
//
//   lanes, sum_count, load_count, one_channel, has_ending
//   channel(c)                                    The values that all the elements of a channel share.
//   channels(pack, all)                           If it exists, the same for a pack of channels, with wider loads.
//   read(index), prefetch(index, elements)        The packs that `compute` needs from memory.
//   compute(index, packs, channels, sums, given)  Evaluates one pack, adds to the sums, and stores.
//   end(c, channel(c), totals)                    Once for each channel, when all the elements are done.
//
// With `one_channel`, all the lanes of every pack belong to channel 0.

#include <lamina/cuda/device/pack.cuh>
#include <lamina/framework/core/random.h>

/// Within 2^-11 of the true value.
inline float quick_tanh(float x) {
    asm("tanh.approx.f32 %0, %0;" : "+f"(x));
    return x;
}

/// A thread's share of the sums of its pack of channels.
template <int count, int lanes>
struct Sums {
    float values[count > 0 ? count : 1][lanes] = {};

    template <class Action>
    __forceinline__ void for_each(const Action& action) {
        unrolled<count>([&](int sum) { unrolled<lanes>([&](int lane) { action(sum, lane, values[sum][lane]); }); });
    }
};

/// The channels of one pack in a row.
template <class Formulas>
struct Channels {
    typename Formulas::Channel lanes[Formulas::lanes];

    __forceinline__ Channels(const Formulas& formulas, unsigned pack) {
        if constexpr (requires { formulas.channels(pack, lanes); } && !Formulas::one_channel)
            formulas.channels(pack, lanes);
        else
            unrolled<Formulas::lanes>([&](int lane) {
                lanes[lane] = formulas.channel(Formulas::one_channel ? 0 : pack * Formulas::lanes + lane);
            });
    }
};

/// A pack of a mask that has `in_byte` elements to a byte.
template <int in_byte, int lanes>
struct Bits {
    unsigned bits;

    static Bits read(const unsigned char* mask, unsigned index) {
        return {static_cast<unsigned>(mask[index / (in_byte / lanes)]) >> index % (in_byte / lanes) * lanes};
    }

    static __forceinline__ void write(unsigned char* mask, unsigned index, const Pack<float, lanes>& values) {
        static_assert(lanes == in_byte);
        unsigned bits = 0;
        unrolled<lanes>([&](int lane) { bits |= values[lane] != 0 ? 1U << lane : 0; });
        mask[index] = bits;
    }

    float operator[](int lane) const { return bits >> lane & 1 ? 1.0F : 0.0F; }
};

/// Asks for some elements to be brought into the second-level cache.
template <class T>
__forceinline__ void prefetch_elements(const T* first, unsigned count) {
    constexpr unsigned line = 128 / sizeof(T);
    for (unsigned i = 0; i < count; i += line) asm volatile("prefetch.global.L2 [%0];" ::"l"(first + i));
}
