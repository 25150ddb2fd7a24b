#pragma once

// Inference of a chain of dense layers. Each block copies all the weights to shared memory, and takes slices of the
// rows through them.

#include <lamina/cuda/device/dense_layers.cuh>

namespace dense {

/// A product and the pointwise operators after it.
template <class T_, int inputs_, int units_, class Formulas_, class Next_>
struct Link {
    using T = T_;
    using Formulas = Formulas_;
    using Next = Next_;
    static constexpr int inputs = inputs_, units = units_;
    static constexpr bool is_link = true;

    const T* weights;
    Formulas formulas;
    Next next;
};

/// Follows the last link.
template <class T>
struct Output {
    static constexpr bool is_link = false;
    T* values;
};

template <class L, int rows, bool = L::is_link>
struct LinkMemory {};

template <class L, int rows>
struct LinkMemory<L, rows, true> {
    using T = typename L::T;
    static constexpr int pitch = pitch_of<T>(L::inputs);

    alignas(16) T weights[padded(L::units) * pitch];
    alignas(16) T inputs[rows * pitch];
    UnitTable<typename L::Formulas, L::units> table;
    LinkMemory<typename L::Next, rows> next;

    /// Rows `first` to `end` of a matrix, and then zeros.
    template <int count>
    static __forceinline__ void copy_rows(T* shared, const T* matrix, unsigned first, unsigned end) {
        constexpr int lanes = cell_lanes<T>;
        const auto from = [&](unsigned row, int cell) -> Run<L::inputs> {
            return {(first + row) * L::inputs + cell * lanes,
                    row < count && first + row < end ? L::inputs - cell * lanes : 0};
        };
        copy_cells<count, padded(L::inputs) / lanes, block_size>(
            matrix, from, [&](int row, int cell) { return shared + row * pitch + cell * lanes; });
    }

    /// Copies that run in the background start before those that do not.
    template <class Action>
    __forceinline__ void fill(const L& link, const Action& meanwhile) {
        constexpr bool is_aligned = L::inputs % cell_lanes<T> == 0;
        table.fill(link.formulas, [&] {
            if (is_aligned) copy_rows<padded(L::units)>(weights, link.weights, 0, L::units);
            if constexpr (L::Next::is_link)
                next.fill(link.next, meanwhile);
            else
                meanwhile();
            if (!is_aligned) copy_rows<padded(L::units)>(weights, link.weights, 0, L::units);
        });
    }

    __forceinline__ void pass(const L& link, unsigned first, unsigned end) {
        const auto side = [](int i) { return i * pitch; };
        const auto depth = [](int k) { return k; };
        for (int tile = warp_index(); tile < tiles_of(L::units); tile += warps) {
            WarpProduct<T, rows / fragment_side, 1> product(0, tile * fragment_side);
#pragma unroll 8
            for (int k = 0; k < padded(L::inputs); k += fragment_depth<T>)
                product.add(AlongDepth{inputs, side, depth}, AlongDepth{weights, side, depth}, k);
            product.for_each_pair([&](int row, int unit, Pack<float, 2> pair) {
                const unsigned index = (first + row) * L::units + unit;
                unrolled<2>([&](int i) {
                    const float value = evaluate(link.formulas, index + i, table.channels[unit + i], pair[i]);
                    pair.set(i, unit + i < L::units ? value : 0);
                });
                const Pack<T, 2> result = rounded<T>(pair);
                if constexpr (L::Next::is_link)
                    store(next.inputs + row * next.pitch + unit, 0, result);
                else
                    unrolled<2>([&](int i) {
                        if (first + row < end && unit + i < L::units) link.next.values[index + i] = result.values[i];
                    });
            });
        }
        if constexpr (L::Next::is_link) {
            __syncthreads();
            next.pass(link.next, first, end);
        }
    }
};

/// For at least two links, so that the next slice's inputs may arrive while the last one still works.
template <class Chain, int rows, int shared_bytes>
__global__ __launch_bounds__(block_size) void infer(const __grid_constant__ Chain chain,
                                                    const typename Chain::T* inputs, unsigned count) {
    extern __shared__ __align__(128) unsigned char bytes[];
    static_assert(sizeof(LinkMemory<Chain, rows>) <= shared_bytes && Chain::Next::is_link);
    auto& memory = *reinterpret_cast<LinkMemory<Chain, rows>*>(bytes);
    const auto fetch = [&](unsigned first) { memory.template copy_rows<rows>(memory.inputs, inputs, first, count); };

    wait_for_earlier_steps();
    memory.fill(chain, [&] { fetch(blockIdx.x * rows); });
    for (unsigned first = blockIdx.x * rows; first < count; first += gridDim.x * rows) {
        wait_for_cells();
        memory.pass(chain, first, count);
        if (first + gridDim.x * rows < count) fetch(first + gridDim.x * rows);
    }
}

}  // namespace dense
