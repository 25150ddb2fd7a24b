#pragma once

// Storage types, and the wide accesses by which every kernel moves them. A pack's own accessors work in float.

constexpr int block_size = 256;

// CUDA's own headers for the 16-bit floats would triple the time to compile a kernel.
struct BFloat16 {
    unsigned short bits;

    BFloat16() = default;
    explicit BFloat16(float value) { asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(value)); }
    explicit operator float() const { return __uint_as_float(static_cast<unsigned>(bits) << 16); }

    static unsigned pair(float low, float high) {
        unsigned both;
        asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(both) : "f"(high), "f"(low));
        return both;
    }

    /// One instruction, where splitting the pair first takes up to three.
    static float half_of(unsigned pair, int half) {
        return __uint_as_float(half == 0 ? pair << 16 : pair & 0xffff0000);
    }
};

struct Float16 {
    unsigned short bits;

    Float16() = default;
    explicit Float16(float value) { asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value)); }

    explicit operator float() const {
        float value;
        asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
        return value;
    }

    static unsigned pair(float low, float high) {
        unsigned both;
        asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(both) : "f"(high), "f"(low));
        return both;
    }
};

/// Calls `action(i)` for i from 0 up to `count`, unrolled, so that arrays indexed by i stay in registers.
template <int count, class Action>
__forceinline__ void unrolled(const Action& action) {
#pragma unroll
    for (int i = 0; i < count; ++i) action(i);
}

inline float infinity() { return __uint_as_float(0x7f800000); }

inline float max_or_nan(float a, float b) {
    float larger;
    asm("max.NaN.f32 %0, %1, %2;" : "=f"(larger) : "f"(a), "f"(b));
    return larger;
}

inline float min_or_nan(float a, float b) {
    float smaller;
    asm("min.NaN.f32 %0, %1, %2;" : "=f"(smaller) : "f"(a), "f"(b));
    return smaller;
}

/// Neighbouring elements that one thread moves at once.
template <class T, int lanes>
struct alignas(sizeof(T) * lanes < 16 ? sizeof(T) * lanes : 16) Pack {
    T values[lanes];

    float operator[](int lane) const {
        if constexpr (requires { T::half_of(0U, 0); } && lanes % 2 == 0) {
            unsigned pair;
            memcpy(&pair, &values[lane / 2 * 2], sizeof pair);
            return T::half_of(pair, lane % 2);
        } else {
            return static_cast<float>(values[lane]);
        }
    }

    void set(int lane, float value) { values[lane] = static_cast<T>(value); }
};

/// Converts in pairs where it can, which the GPU does four times as fast.
template <class T, int lanes>
__forceinline__ Pack<T, lanes> rounded(const Pack<float, lanes>& wide) {
    Pack<T, lanes> pack;
    if constexpr (requires { T::pair(0, 0); } && lanes % 2 == 0) {
        unsigned pairs[lanes / 2];
        unrolled<lanes / 2>([&](int i) { pairs[i] = T::pair(wide[2 * i], wide[2 * i + 1]); });
        memcpy(&pack, pairs, sizeof pack);
    } else {
        unrolled<lanes>([&](int lane) { pack.set(lane, wide[lane]); });
    }
    return pack;
}

/// The reverse, which for bf16 takes one instruction a value.
template <class T, int lanes>
__forceinline__ Pack<float, lanes> widened(const Pack<T, lanes>& pack) {
    Pack<float, lanes> wide;
    if constexpr (requires { T::half_of(0U, 0); } && lanes % 2 == 0) {
        unsigned pairs[lanes / 2];
        memcpy(pairs, &pack, sizeof pack);
        unrolled<lanes>([&](int i) { wide.values[i] = T::half_of(pairs[i / 2], i % 2); });
    } else {
        unrolled<lanes>([&](int lane) { wide.values[lane] = pack[lane]; });
    }
    return wide;
}

// A pack crosses memory as words of its own size. Left to itself, the compiler may split it into elements.
template <int bytes>
struct Word;
template <>
struct Word<1> {
    using Type = unsigned char;
};
template <>
struct Word<2> {
    using Type = unsigned short;
};
template <>
struct Word<4> {
    using Type = unsigned;
};
template <>
struct Word<8> {
    using Type = uint2;
};
template <>
struct Word<16> {
    using Type = uint4;
};

template <class P>
struct Words {
    using Type = typename Word<alignof(P)>::Type;
    static constexpr int count = sizeof(P) / alignof(P);
    Type words[count];
};

/// `index` counts packs, not elements. One that is not `wanted` is not read, and is zero.
template <int lanes, class T>
Pack<T, lanes> load(const T* tensor, unsigned index, bool wanted = true) {
    using W = Words<Pack<T, lanes>>;
    W read{};
    for (int i = 0; i < W::count && wanted; ++i) read.words[i] = reinterpret_cast<const W*>(tensor)[index].words[i];
    Pack<T, lanes> pack;
    memcpy(&pack, &read, sizeof pack);
    return pack;
}

template <class T, int lanes>
void store(T* tensor, unsigned index, const Pack<T, lanes>& pack) {
    using W = Words<Pack<T, lanes>>;
    W written;
    memcpy(&written, &pack, sizeof pack);
    for (int i = 0; i < W::count; ++i) reinterpret_cast<W*>(tensor)[index].words[i] = written.words[i];
}

inline unsigned thread_index() { return blockIdx.x * blockDim.x + threadIdx.x; }

/// A kernel that `starts_early` calls this before it touches a tensor. It also lets the next kernel start early.
__forceinline__ void wait_for_earlier_steps() {
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.wait;\n\tgriddepcontrol.launch_dependents;" ::: "memory");
#endif
}
