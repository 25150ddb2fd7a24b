#pragma once

// What the kernels that take rows through a whole chain of dense layers have in common.

#include <lamina/cuda/device/formulas.cuh>
#include <lamina/cuda/device/warp_product.cuh>

namespace dense {

constexpr int warps = block_size / 32;

constexpr int parts_of(int count, int size) { return (count + size - 1) / size; }
constexpr int smaller(int a, int b) { return a < b ? a : b; }

/// Widths are padded with zeros to whole tiles.
constexpr int tiles_of(int width) { return parts_of(width, fragment_side); }
constexpr int padded(int width) { return tiles_of(width) * fragment_side; }

/// From row to row in shared memory. The further cell keeps eight rows in different banks.
template <class T>
constexpr int pitch_of(int width) {
    return padded(width) + cell_lanes<T>;
}

inline int warp_index() { return threadIdx.x / 32; }

/// One element of formulas that read at most one more value than the given one.
template <class Formulas>
__forceinline__ float evaluate(const Formulas& formulas, unsigned index, const typename Formulas::Channel& channel,
                               float given, float other, Sums<Formulas::sum_count, 1>& sums) {
    typename Formulas::Packs packs;
    if constexpr (Formulas::load_count > 0) packs = {{{other}}};
    return formulas.compute(index, packs, {channel}, sums, Pack<float, 1>{{given}})[0];
}

template <class Formulas>
__forceinline__ float evaluate(const Formulas& formulas, unsigned index, const typename Formulas::Channel& channel,
                               float given) {
    Sums<0, 1> none;
    return evaluate(formulas, index, channel, given, 0, none);
}

/// What the formulas share among each unit's elements, in shared memory.
template <class Formulas, int units>
struct UnitTable {
    typename Formulas::Channel channels[padded(units)];

    /// Other reads in `meanwhile` overlap this table's.
    template <class Action>
    __forceinline__ void fill(const Formulas& formulas, const Action& meanwhile) {
        constexpr int turns = parts_of(padded(units), block_size);
        typename Formulas::Channel read[turns];
        unrolled<turns>([&](int i) { read[i] = formulas.channel(min(i * block_size + threadIdx.x, units - 1)); });
        meanwhile();
        unrolled<turns>([&](int i) {
            if (const int unit = i * block_size + threadIdx.x; unit < padded(units)) channels[unit] = read[i];
        });
    }
};

}  // namespace dense
