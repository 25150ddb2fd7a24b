#pragma once

// Tiles of one head's rows in shared memory, and the two products that attention makes of them.
//
// A `Problem` is a printed struct with the element `Type`, the `map` and these numbers: the `warps` of a block, each of
// which owns 16 rows; the `passing` rows that stream by them at a time; the `depth` to which heads are padded; the
// `width` of the slice of a head that a block computes; and the `Multiplier`.

#include <lamina/cuda/device/hopper.cuh>
#include <lamina/cuda/device/row_team.cuh>
#include <lamina/cuda/device/warp_product.cuh>

enum class Multiplier {
    Warp,   ///< Each warp multiplies by itself; floats as tf32.
    Split,  ///< The same in three products of the high and low parts of floats, which keeps all their digits.
    Group,  ///< Hopper's instructions for four warps, on 16-bit types.
};

extern __shared__ __align__(1024) unsigned char attention_memory[];

/// A thread's share of its warp's 16 rows of a matrix, in the tensor cores' order. It has parts of two rows.
template <int columns>
struct Share {
    static constexpr int count = columns / 2;

    static int row(int half) { return threadIdx.x / 32 * 16 + warp_lane() / 4 + half * 8; }

    /// Calls `action(i, half, column)` for each `values[i]`.
    template <class Action>
    static __forceinline__ void for_each(const Action& action) {
        unrolled<count>([&](int i) { action(i, i / 2 % 2, i / 4 * 8 + warp_lane() % 4 * 2 + i % 2); });
    }

    float values[count];
};

constexpr int row_threads = 4;  ///< The neighbours that share a row of a `Share`.

template <class Problem, int rows>
struct Tile {
    using T = typename Problem::Type;
    static constexpr bool is_swizzled = Problem::multiplier == Multiplier::Group;
    static constexpr int lanes = cell_lanes<T>;
    static constexpr int head_size = Problem::map.head_size;
    static constexpr int threads = 32 * Problem::warps;

    // Swizzled tiles are panels of 64 columns. The others have a cell more in each row, which spreads the banks.
    static constexpr int pitch = is_swizzled ? 64 : Problem::depth + lanes;
    static constexpr int panel = rows * 64;
    static constexpr int size = rows * (is_swizzled ? Problem::depth : pitch);

    T* at(unsigned row, unsigned column) const {
        if constexpr (!is_swizzled) return values + row * pitch + column;
        return values + column / 64 * panel + row * 64 + (column % 64 ^ row % 8 * 8);
    }

    /// Starts to copy `count` rows that are `source_pitch` apart. The rest becomes zero.
    __forceinline__ void fill(const T* source, int source_pitch, int count) const {
        for_each_cell<Problem::depth>([&](int row, int column) {
            const bool exists = row < count && (head_size == Problem::depth || column < head_size);
            const unsigned first = exists ? row * source_pitch + column : 0;
            if constexpr (head_size % lanes == 0)
                asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(shared_address(at(row, column))),
                             "l"(source + first), "r"(exists ? 16 : 0));
            else
                store(at(row, column), 0,
                      Run<head_size>{first, exists ? head_size - column : 0}.template read<lanes>(source));
        });
    }

    /// Writes `count` rows of a slice, each times the factor of its half, by way of this tile. The block must be done
    /// with what that held.
    __forceinline__ void send(const Share<Problem::width>& share, const float (&factors)[2], T* destination,
                              int destination_pitch, int count, int first_column) const {
        share.for_each([&](int i, int half, int column) {
            if (i % 2 == 1) return;
            const Pack<float, 2> pair{{share.values[i] * factors[half], share.values[i + 1] * factors[half]}};
            store(at(share.row(half), column), 0, rounded<T>(pair));
        });
        __syncthreads();
        for_each_cell<Problem::width>([&](int row, int column) {
            const int left = head_size - first_column - column;
            if (row >= count || left <= 0) return;
            const Cell<T> cell = load<lanes>(at(row, column), 0);
            T* const place = destination + row * destination_pitch + first_column + column;
            if constexpr (head_size % lanes == 0)
                store(place, 0, cell);
            else
                unrolled<lanes>([&](int lane) {
                    if (lane < left) place[lane] = cell.values[lane];
                });
        });
    }

    template <int columns, class Action>
    static __forceinline__ void for_each_cell(const Action& action) {
        constexpr unsigned cells = columns / lanes;
        constexpr int turns = (rows * cells - 1) / threads + 1;
#pragma unroll(turns <= 8 ? turns : 2)
        for (unsigned turn = 0; turn < turns; ++turn) {
            if constexpr (threads % cells == 0 && rows * cells % threads == 0) {
                action(threadIdx.x / cells + turn * (threads / cells), threadIdx.x % cells * lanes);
            } else if (const unsigned index = turn * threads + threadIdx.x; index < rows * cells) {
                action(index / cells, index % cells * lanes);
            }
        }
    }

    T* values;
};

/// After this, the block and its tensor cores see the tiles that it has begun to fill.
template <class Problem>
__forceinline__ void await_tiles() {
    asm volatile("cp.async.wait_all;" ::: "memory");
    if constexpr (Problem::multiplier == Multiplier::Group) asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
    __syncthreads();
}

/// Scores as the first operand of a product: fragments along their columns.
template <class T, int columns>
struct Weights {
    static constexpr int steps = columns / fragment_depth<T>;

    // A fragment of floats wants a thread's columns four apart, where it has neighbours. `row_for` undoes that order.
    __forceinline__ explicit Weights(const Share<columns>& share) {
        unrolled<4 * steps>([&](int i) {
            unsigned& word = words[i / 4][i % 4];
            if constexpr (sizeof(T) == 2)
                word = T::pair(share.values[2 * i], share.values[2 * i + 1]);
            else
                word = __float_as_uint(share.values[i / 4 * 4 + i % 2 * 2 + i / 2 % 2]);
            asm volatile("" : "+r"(word));
        });
    }

    /// The row of the other operand that goes with place k of the depth.
    static int row_for(int k) { return sizeof(T) == 2 ? k : k / 8 * 8 + k % 4 * 2 + k / 4 % 2; }

    unsigned words[steps][4];
};

/// `score` sets a share to own · passingᵀ, and `weigh` adds weights · passing to one. Both stand between `begin` and
/// `finish`, which take the shares.
template <class Problem, Multiplier = Problem::multiplier>
struct Products {
    using T = typename Problem::Type;
    using Own = Tile<Problem, 16 * Problem::warps>;
    using Passing = Tile<Problem, Problem::passing>;

    static void begin(auto&... /*shares*/) {}
    static void finish(auto&... /*shares*/) {}

    static __forceinline__ void score(Share<Problem::passing>& scores, const Own& own, const Passing& passing) {
        const auto rows_of = [](const T* values) {
            const auto side = [](int row) { return row * Own::pitch; };
            const auto depth = [](int column) { return column; };
            return AlongDepth<T, decltype(side), decltype(depth)>{values, side, depth};
        };
        scores = {};
#pragma unroll 8
        for (int k = 0; k < Problem::depth; k += fragment_depth<T>) {
            const auto a = rows_of(own.values).template load<Unrounded<true>>(threadIdx.x / 32 * 16, k);
            add(scores, a.words, [&](int j) { return rows_of(passing.values).template load<Unrounded<false>>(j, k); });
        }
    }

    static __forceinline__ void weigh(Share<Problem::width>& sums, const Weights<T, Problem::passing>& weights,
                                      const Passing& passing, int first_column) {
        const auto side = [](int column) { return column; };
        const auto depth = [](int k) { return Weights<T, Problem::passing>::row_for(k) * Passing::pitch; };
        const AlongSide<T, decltype(side), decltype(depth)> columns{passing.values + first_column, side, depth};
        unrolled<Weights<T, Problem::passing>::steps>([&](int step) {
            add(sums, weights.words[step],
                [&](int j) { return columns.template load<Unrounded<false>>(j, step * fragment_depth<T>); });
        });
    }

private:
    template <bool is_a>
    struct Unrounded : Fragment<is_a> {
        template <class>
        Unrounded& rounded_for() {
            return *this;
        }
    };

    struct Parts {
        __forceinline__ explicit Parts(const unsigned (&words)[4]) {
            unrolled<4>([&](int i) { high.words[i] = words[i]; });
            high.template rounded_for<T>();
            unrolled<4>(
                [&](int i) { low[i] = __float_as_uint(__uint_as_float(words[i]) - __uint_as_float(high.words[i])); });
        }

        Fragment<true> high;
        unsigned low[4];
    };

    template <int columns, class Load>
    static __forceinline__ void add(Share<columns>& sums, const unsigned (&words)[4], const Load& load_from) {
        const Parts a(words);
        unrolled<columns / fragment_side>([&](int j) {
            const Parts b(load_from(j * fragment_side).words);
            unrolled<2>([&](int half) {
                float* const c = sums.values + 8 * j + 4 * half;
                if constexpr (Problem::multiplier == Multiplier::Split) {
                    // The tensor cores round their sums down, so the long one is made outside them.
                    float terms[4] = {};
                    multiply_add(terms, a.low, b.high.words + 2 * half, T{});
                    multiply_add(terms, a.high.words, b.low + 2 * half, T{});
                    multiply_add(terms, a.high.words, b.high.words + 2 * half, T{});
                    unrolled<4>([&](int i) { c[i] += terms[i]; });
                } else {
                    multiply_add(c, a.high.words, b.high.words + 2 * half, T{});
                }
            });
        });
    }
};

#define LAMINA_EIGHT(i)                                                                                         \
    "+f"(c[i]), "+f"(c[i + 1]), "+f"(c[i + 2]), "+f"(c[i + 3]), "+f"(c[i + 4]), "+f"(c[i + 5]), "+f"(c[i + 6]), \
        "+f"(c[i + 7])
#define LAMINA_WGMMA(type, operands, ...)                                                                       \
    asm volatile("wgmma.mma_async.sync.aligned.m64n64k16.f32." type "." type                                    \
                 " {%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, %16, %17, %18, %19, " \
                 "%20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31}, " operands ";"                   \
                 : LAMINA_EIGHT(0), LAMINA_EIGHT(8), LAMINA_EIGHT(16), LAMINA_EIGHT(24)                         \
                 : __VA_ARGS__)
#define LAMINA_GROUP_PRODUCTS(Type, type)                                                                       \
    template <bool adds>                                                                                        \
    __forceinline__ void multiply_rows(float* c, unsigned long long a, unsigned long long b, Type) {            \
        LAMINA_WGMMA(type, "%32, %33, %34, 1, 1, 0, 0", "l"(a), "l"(b), "n"(adds ? 1 : 0));                     \
    }                                                                                                           \
    template <class = void>                                                                                     \
    __forceinline__ void multiply_columns(float* c, const unsigned* a, unsigned long long b, Type) {            \
        LAMINA_WGMMA(type, "{%32, %33, %34, %35}, %36, 1, 1, 1, 1", "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), \
                     "l"(b));                                                                                   \
    }

// A square of 64, and 16 of the depth: a times b's rows, or times its columns.
LAMINA_GROUP_PRODUCTS(BFloat16, "bf16")
LAMINA_GROUP_PRODUCTS(Float16, "f16")

#undef LAMINA_GROUP_PRODUCTS
#undef LAMINA_WGMMA
#undef LAMINA_EIGHT

template <class Problem>
struct Products<Problem, Multiplier::Group> {
    using T = typename Problem::Type;
    using Own = Tile<Problem, 64>;
    using Passing = Own;

    static __forceinline__ void begin(auto&... shares) {
        (pin(shares.values), ...);
        begin_products();
    }

    static __forceinline__ void finish(auto&... shares) {
        end_products();
        await_products<0>();
        (pin(shares.values), ...);
    }

    static __forceinline__ void score(Share<64>& scores, const Own& own, const Passing& passing) {
        const unsigned long long a = matrix(own.values);
        const unsigned long long b = matrix(passing.values);
        multiply_rows<false>(scores.values, a, b, T{});
        unrolled<(Problem::map.head_size - 1) / 16>([&](int i) {
            const int k = 16 * (i + 1);
            multiply_rows<true>(scores.values, a + cells(k / 64 * Own::panel + k % 64),
                                b + cells(k / 64 * Passing::panel + k % 64), T{});
        });
    }

    static __forceinline__ void weigh(Share<Problem::width>& sums, const Weights<T, 64>& weights,
                                      const Passing& passing, int first_column) {
        const unsigned long long b = matrix(passing.values + first_column / 64 * Passing::panel);
        unrolled<Problem::width / 64>([&](int panel) {
            unrolled<4>([&](int step) {
                multiply_columns(sums.values + 32 * panel, weights.words[step],
                                 b + cells(panel * Passing::panel + step * 16 * 64), T{});
            });
        });
    }

private:
    static unsigned long long matrix(const T* first) { return matrix_at<128>(shared_address(first)); }
    static constexpr unsigned cells(unsigned elements) { return elements / cell_lanes<T>; }
};
