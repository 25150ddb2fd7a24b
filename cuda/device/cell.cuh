#pragma once

// A cell is 16 bytes of neighbouring elements, in which shared memory is laid out for the tensor cores. These functions
// bring cells from tensors with rows of any length; where a row ends, its last cell is filled up with zeros.

#include <lamina/cuda/device/pack.cuh>

template <class T>
constexpr int cell_lanes = 16 / sizeof(T);

template <class T>
using Cell = Pack<T, cell_lanes<T>>;

inline unsigned shared_address(const void* pointer) { return static_cast<unsigned>(__cvta_generic_to_shared(pointer)); }

/// Elements of a tensor whose rows have `length` of them: `count` from `first` on, if that is positive, and then zeros.
template <int length>
struct Run {
    unsigned first;
    int count;

    template <int lanes, class T>
    __forceinline__ Pack<T, lanes> read(const T* tensor) const {
        constexpr int aligned = length & -length;
        constexpr int unit = aligned < lanes ? aligned : lanes;
        Pack<T, unit> parts[lanes / unit] = {};
        unrolled<lanes / unit>([&](int i) {
            if (i * unit < count) parts[i] = load<unit>(tensor + first, i);
        });
        Pack<T, lanes> pack;
        memcpy(&pack, parts, sizeof pack);
        return pack;
    }
};

/// Shares out `write(index, read(index))` for `count` indices among the block's `threads`, with several reads in
/// flight.
template <unsigned count, unsigned threads, class Read, class Write>
__forceinline__ void transfer(const Read& read, const Write& write) {
    constexpr int turns = (count - 1) / threads + 1;
    constexpr int batches = (turns - 1) / 4 + 1;
    constexpr int in_flight = (turns - 1) / batches + 1;
#pragma unroll 1
    for (unsigned first = threadIdx.x; first < count; first += in_flight * threads) {
        decltype(read(0)) batch[in_flight];
        unrolled<in_flight>([&](int turn) { batch[turn] = read(min(first + turn * threads, count - 1)); });
        unrolled<in_flight>([&](int turn) {
            if (first + turn * threads < count) write(first + turn * threads, batch[turn]);
        });
    }
}

/// Fills `rows` rows of shared memory, `pitch` elements apart, with `cells` each, from the Run that `locate(row, cell)`
/// gives. Aligned cells are copied in the background, until `wait_for_cells`.
template <unsigned rows, unsigned cells, unsigned threads, int length, class T, class Locate>
__forceinline__ void copy_cells(T* shared, int pitch, const T* tensor, const Locate& locate) {
    const auto place = [&](unsigned index) { return shared + index / cells * pitch + index % cells * cell_lanes<T>; };
    const auto run = [&](unsigned index) -> Run<length> { return locate(index / cells, index % cells); };
    if constexpr (length % cell_lanes<T> == 0) {
#pragma unroll 4
        for (unsigned index = threadIdx.x; index < rows * cells; index += threads) {
            const auto [first, count] = run(index);
            asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(shared_address(place(index))),
                         "l"(tensor + (count > 0 ? first : 0)), "r"(count > 0 ? 16 : 0));
        }
    } else {
        transfer<rows * cells, threads>([&](unsigned index) { return run(index).template read<cell_lanes<T>>(tensor); },
                                        [&](unsigned index, const Cell<T>& cell) { store(place(index), 0, cell); });
    }
}

/// After this, the block sees all that its threads have stored or copied.
inline void wait_for_cells() {
    asm volatile("cp.async.wait_all;" ::: "memory");
    __syncthreads();
}
