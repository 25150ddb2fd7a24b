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
    static constexpr int alignment = length & -length;

    unsigned first;
    int count;

    template <int lanes, class T>
    __forceinline__ Pack<T, lanes> read(const T* tensor) const {
        constexpr int unit = alignment < lanes ? alignment : lanes;
        using Part = typename Words<Pack<T, unit>>::Type;
        Part parts[lanes / unit] = {};
        unrolled<lanes / unit>([&](int i) {
            if (i * unit < count) parts[i] = reinterpret_cast<const Part*>(tensor + first)[i];
        });
        Pack<T, lanes> pack;
        memcpy(&pack, parts, sizeof pack);
        return pack;
    }
};

/// Shares out a table of `rows` by `places` among the block's `threads`, in batches of up to `most_turns` rows for
/// each. A thread keeps to one place, so that it works out most of an address just once.
template <int rows, int places, int threads, int most_turns>
struct Table {
    static constexpr int step = places < threads ? threads / places : 1;
    static constexpr int batches = (rows - 1) / (step * most_turns) + 1;
    static constexpr int turns = (rows - 1) / (step * batches) + 1;

    template <class Action>
    static __forceinline__ void for_each_batch(const Action& action) {
#pragma unroll 1
        for (unsigned thread = threadIdx.x; thread < step * places; thread += threads)
#pragma unroll 1
            for (int batch = 0; batch < batches; ++batch)
                action(batch * turns * step + static_cast<int>(thread / places), thread % places);
    }

    /// Calls `action(row, place)` for every entry.
    template <class Action>
    static __forceinline__ void for_each(const Action& action) {
        for_each_batch([&](int first, unsigned place) {
            unrolled<turns>([&](int turn) {
                if (first + turn * step < rows) action(first + turn * step, place);
            });
        });
    }

    /// Calls `write(row, place, read(row, place))`, with several reads in flight. Some may be of rows past the last.
    template <class Read, class Write>
    static __forceinline__ void transfer(const Read& read, const Write& write) {
        for_each_batch([&](int first, unsigned place) {
            decltype(read(0, 0)) batch[turns];
            unrolled<turns>([&](int turn) { batch[turn] = read(first + turn * step, place); });
            unrolled<turns>([&](int turn) {
                if (first + turn * step < rows) write(first + turn * step, place, batch[turn]);
            });
        });
    }
};

/// Copies a table of cells from the Run that `from(row, place)` gives to the shared memory at `to(row, place)`. Aligned
/// cells are copied in the background, until `wait_for_cells`.
template <int rows, int places, int threads, class T, class From, class To>
__forceinline__ void copy_cells(const T* tensor, const From& from, const To& to) {
    using Cells = Table<rows, places, threads, 6>;
    if constexpr (decltype(from(0, 0))::alignment >= cell_lanes<T>)
        Cells::for_each([&](int row, unsigned place) {
            const auto [first, count] = from(row, place);
            asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(shared_address(to(row, place))),
                         "l"(tensor + (count > 0 ? first : 0)), "r"(count > 0 ? 16 : 0));
        });
    else
        Cells::transfer([&](int row, unsigned place) { return from(row, place).template read<cell_lanes<T>>(tensor); },
                        [&](int row, unsigned place, const Cell<T>& cell) { store(to(row, place), 0, cell); });
}

/// After this, the block sees all that its threads have stored or copied.
inline void wait_for_cells() {
    asm volatile("cp.async.wait_all;" ::: "memory");
    __syncthreads();
}
