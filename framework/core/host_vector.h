#pragma once

// The widest vectors that the including source is compiled for, and their ways to and from memory.

#include <lamina/framework/core/host_cache.h>

#include <array>
#include <cstring>
#include <type_traits>

#ifdef __AVX__
#include <immintrin.h>
#endif

// Sources that are compiled for wider vectors have definitions of their own.
#ifdef __AVX512F__
#define LAMINA_VECTORS wide_vectors
#else
#define LAMINA_VECTORS narrow_vectors
#endif

namespace lamina::inline LAMINA_VECTORS {

#ifdef __AVX512F__
inline constexpr Index vector_bytes = 64;
#elif defined(__AVX__)
inline constexpr Index vector_bytes = 32;
#else
inline constexpr Index vector_bytes = 16;
#endif

inline constexpr Index lanes = vector_bytes / sizeof(float);
inline constexpr int vector_registers = lanes == 8 ? 16 : 32;

using Vector [[gnu::vector_size(vector_bytes)]] = float;
using Doubles [[gnu::vector_size(vector_bytes)]] = double;
using Integers [[gnu::vector_size(vector_bytes)]] = std::int32_t;

template <class T>
using VectorOf = std::conditional_t<std::is_same_v<T, double>, Doubles, Vector>;

template <int count>
using Vectors = std::array<Vector, count>;

/// Calls `body(i)` for each i below `count`. With every index a constant, arrays of vectors stay in registers.
template <int count, class Body>
void unrolled(const Body& body) {
#pragma GCC unroll 36
    for (int i = 0; i < count; ++i) body(i);
}

inline Vector splat(float value) { return value - Vector{}; }

template <class T>
VectorOf<T> load(const T* values) {
    VectorOf<T> vector;
    std::memcpy(&vector, values, sizeof vector);
    return vector;
}

template <class T>
void store(T* values, VectorOf<T> vector) {
    std::memcpy(values, &vector, sizeof vector);
}

template <class T>
void accumulate(T* sums, VectorOf<T> terms) {
    store(sums, load(sums) + terms);
}

/// Selects the first `count` lanes of floats.
inline auto lane_mask(Index count) {
#ifdef __AVX512F__
    return static_cast<__mmask16>((1U << count) - 1);
#elif defined(__AVX__)
    return __m256i(Integers{0, 1, 2, 3, 4, 5, 6, 7} < static_cast<std::int32_t>(count));
#else
    return Integers{0, 1, 2, 3} < static_cast<std::int32_t>(count);
#endif
}

/// The first `count` values of a vector, and zeros. Much slower than a whole one where it misses the cache.
template <class T>
VectorOf<T> load_first(const T* values, Index count) {
#ifdef __AVX512F__
    return VectorOf<T>(_mm512_maskz_loadu_ps(lane_mask(count * Index{sizeof(T) / 4}), values));
#elif defined(__AVX__)
    return VectorOf<T>(
        _mm256_maskload_ps(reinterpret_cast<const float*>(values), lane_mask(count * Index{sizeof(T) / 4})));
#else
    VectorOf<T> vector{};
    std::memcpy(&vector, values, count * sizeof(T));
    return vector;
#endif
}

template <class T>
void store_first(T* values, VectorOf<T> vector, Index count) {
#ifdef __AVX512F__
    _mm512_mask_storeu_ps(values, lane_mask(count * Index{sizeof(T) / 4}), __m512(vector));
#elif defined(__AVX__)
    _mm256_maskstore_ps(reinterpret_cast<float*>(values), lane_mask(count * Index{sizeof(T) / 4}), __m256(vector));
#else
    std::memcpy(values, &vector, count * sizeof(T));
#endif
}

/// For code that is compiled both for whole vectors and for the one that a row ends with.
struct AllLanes {
    static Vector load(const float* values) { return lamina::load(values); }
    static void store(float* values, Vector vector) { lamina::store(values, vector); }
};

struct FirstLanes {
    Index count;

    [[nodiscard]] Vector load(const float* values) const { return load_first(values, count); }
    void store(float* values, Vector vector) const { store_first(values, vector, count); }
};

/// Calls `body(first, part)` for each vector of `count` floats, with `AllLanes` or `FirstLanes` for the part.
template <class Body>
void for_each_vector(Index count, const Body& body) {
    Index first = 0;
    for (; first + lanes <= count; first += lanes) body(first, AllLanes{});
    if (first < count) body(first, FirstLanes{count - first});
}

/// Unlike a call of memmove, this is sure to be one load and one store.
inline void copy_vector(void* destination, const void* source) {
    using Unaligned [[gnu::vector_size(vector_bytes), gnu::aligned(1), gnu::may_alias]] = int;
    *static_cast<Unaligned*>(destination) = *static_cast<const Unaligned*>(source);
}

/// Copies one vector to aligned memory. An ordinary store would first read the line that it is about to overwrite.
inline void stream_vector(void* destination, const void* source) {
#ifdef __AVX512F__
    _mm512_stream_ps(static_cast<float*>(destination), _mm512_loadu_ps(source));
#elif defined(__AVX__)
    _mm256_stream_ps(static_cast<float*>(destination), _mm256_loadu_ps(static_cast<const float*>(source)));
#else
    copy_vector(destination, source);
#endif
}

/// The source may be the destination, but not otherwise overlap it.
inline void copy_run(void* destination, const void* source, Index bytes, bool streams) {
    constexpr Index longest_inlined = 1024;
    auto* const to = static_cast<std::byte*>(destination);
    const auto* const from = static_cast<const std::byte*>(source);
    if (streams && bytes % cache_line == 0 && starts_line(to)) {
        for (Index i = 0; i < bytes; i += vector_bytes) stream_vector(to + i, from + i);
    } else if (bytes >= vector_bytes && bytes <= longest_inlined) {
        const Index last = bytes - vector_bytes;
        for (Index i = 0; i < last; i += vector_bytes) copy_vector(to + i, from + i);
        copy_vector(to + last, from + last);
    } else {
        std::memmove(to, from, bytes);
    }
}

/// Other threads see what this one has streamed only after this.
inline void finish_streaming() {
#ifdef __AVX__
    _mm_sfence();
#endif
}

}  // namespace lamina::inline LAMINA_VECTORS
