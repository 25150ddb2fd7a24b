#pragma once

// Matrix products on the tensor cores, by one warp, from operands in shared memory: C(i, j) += A(i, k) B(j, k). Floats
// are multiplied as tf32.

#include <lamina/cuda/device/cell.cuh>

/// How many values of i, or of j, a fragment has.
constexpr int fragment_side = 16;

/// How many of k: two cells.
template <class T>
constexpr int fragment_depth = 2 * cell_lanes<T>;

inline int warp_lane() { return threadIdx.x % 32; }

inline unsigned as_tf32(unsigned bits) {
#if __CUDA_ARCH__ >= 900
    asm("cvt.rn.tf32.f32 %0, %1;" : "=r"(bits) : "f"(__uint_as_float(bits)));
#else
    asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(bits) : "f"(__uint_as_float(bits)));
#endif
    return bits;
}

/// The compiler takes the address as it is, so that a constant added to it costs no instruction.
inline unsigned base_address(const void* pointer) {
    unsigned address = shared_address(pointer);
    asm("" : "+r"(address));
    return address;
}

/// A warp's share of an operand, in four quarters. The instruction wants those of A and of B in different orders.
template <bool is_a>
struct Fragment {
    static constexpr int side_half(int quarter) { return is_a ? quarter % 2 : quarter / 2; }
    static constexpr int depth_half(int quarter) { return is_a ? quarter / 2 : quarter % 2; }

    template <class T>
    __forceinline__ Fragment& rounded_for() {
        if constexpr (sizeof(T) == 4) unrolled<4>([&](int i) { words[i] = as_tf32(words[i]); });
        return *this;
    }

    unsigned words[4];
};

/// An operand whose element (i, k) is `values[side(i) + depth(k)]`, and whose cells run along k.
template <class T, class Side, class Depth>
struct AlongDepth {
    const T* values;
    Side side;
    Depth depth;

    template <class F>
    __forceinline__ F load(int i, int k) const {
        const int quarter = warp_lane() / 8;
        const int to_second_cell = depth(k + cell_lanes<T>) - depth(k);
        const unsigned base = base_address(values + side(i + F::side_half(quarter) * 8 + warp_lane() % 8) +
                                           F::depth_half(quarter) * to_second_cell);
        F f;
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                     : "=r"(f.words[0]), "=r"(f.words[1]), "=r"(f.words[2]), "=r"(f.words[3])
                     : "r"(base + depth(k) * static_cast<unsigned>(sizeof(T))));
        return f.template rounded_for<T>();
    }
};

/// The same with cells that run along i.
template <class T, class Side, class Depth>
struct AlongSide {
    const T* values;
    Side side;
    Depth depth;

    template <class F>
    __forceinline__ F load(int i, int k) const {
        const int lane = warp_lane();
        F f;
        if constexpr (sizeof(T) == 2) {
            const unsigned base = base_address(values + side(i + F::side_half(lane / 8) * 8));
            const unsigned offset = depth(k + F::depth_half(lane / 8) * 8 + lane % 8);
            asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                         : "=r"(f.words[0]), "=r"(f.words[1]), "=r"(f.words[2]), "=r"(f.words[3])
                         : "r"(base + offset * 2));
        } else {
            unrolled<4>([&](int n) {
                const int at = side(i + F::side_half(n) * 8 + lane / 4) + depth(k + F::depth_half(n) * 4 + lane % 4);
                f.words[n] = __float_as_uint(values[at]);
            });
        }
        return f.template rounded_for<T>();
    }
};

#define LAMINA_MMA(shape_and_types)                                                                                \
    asm("mma.sync.aligned." shape_and_types ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
        : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])                                                           \
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]))

// Each takes a fragment of A and half a fragment of B.
inline void multiply_add(float* c, const unsigned* a, const unsigned* b, BFloat16) {
    LAMINA_MMA("m16n8k16.row.col.f32.bf16.bf16");
}
inline void multiply_add(float* c, const unsigned* a, const unsigned* b, Float16) {
    LAMINA_MMA("m16n8k16.row.col.f32.f16.f16");
}
inline void multiply_add(float* c, const unsigned* a, const unsigned* b, float) {
    LAMINA_MMA("m16n8k8.row.col.f32.tf32.tf32");
}

#undef LAMINA_MMA

/// A block of C, `rows` by `columns` fragments from (i, j) on, in a warp's registers.
template <class T, int rows, int columns>
class WarpProduct {
public:
    WarpProduct(int i, int j) : i_(i), j_(j) {}

    /// Adds the terms of one fragment's depth, from `k` on.
    template <class A, class B>
    __forceinline__ void add(const A& a, const B& b, int k) {
        Fragment<true> left[rows];
        unrolled<rows>([&](int row) { left[row] = a.template load<Fragment<true>>(i_ + row * fragment_side, k); });
        unrolled<columns>([&](int column) {
            const auto right = b.template load<Fragment<false>>(j_ + column * fragment_side, k);
            unrolled<2 * rows>([&](int n) {
                multiply_add(sums_[n / 2][column] + n % 2 * 4, left[n / 2].words, right.words + n % 2 * 2, T{});
            });
        });
    }

    /// Calls `action(i, j, pair)` for this thread's pairs of neighbours along j.
    template <class Action>
    __forceinline__ void for_each_pair(const Action& action) const {
        unrolled<rows * columns * 4>([&](int n) {
            const int row = n / 4 / columns;
            const int column = n / 4 % columns;
            const float* pair = sums_[row][column] + n % 4 * 2;
            action(i_ + row * fragment_side + warp_lane() / 4 + n % 2 * 8,
                   j_ + column * fragment_side + warp_lane() % 4 * 2 + n / 2 % 2 * 8,
                   Pack<float, 2>{{pair[0], pair[1]}});
        });
    }

private:
    int i_;
    int j_;
    float sums_[rows][columns][8] = {};
};
