#pragma once

// The widest vectors of the processor that the build is for, and stores that go around its caches.

#include <lamina/framework/core/index.h>

#include <cstring>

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

inline constexpr Index cache_line = 64;

/// Whether so much memory is more than one core's own caches hold.
constexpr bool outgrows_core(Index bytes) { return bytes >= Index{1} << 20; }

/// Whether a pass over so much memory would push its own results out of the caches before anything reads them.
constexpr bool outgrows_caches(Index bytes) { return bytes >= Index{48} << 20; }

inline bool starts_line(const void* memory) { return reinterpret_cast<std::uintptr_t>(memory) % cache_line == 0; }

/// Asks for as many bytes, further on. The processor's own prefetching stalls while it computes.
inline void prefetch_after(const void* memory, Index bytes, Index distance) {
#pragma GCC unroll 16
    for (Index done = 0; done + cache_line <= bytes; done += cache_line)
        __builtin_prefetch(static_cast<const char*>(memory) + distance + done);
}

/// Unlike a call of memmove, this is sure to be one load and one store.
inline void copy_vector(void* destination, const void* source) {
    using Vector [[gnu::vector_size(vector_bytes), gnu::aligned(1), gnu::may_alias]] = int;
    *static_cast<Vector*>(destination) = *static_cast<const Vector*>(source);
}

#ifdef __AVX2__
inline __m256i first_words(Index count) {
    return _mm256_cmpgt_epi32(_mm256_set1_epi32(static_cast<int>(count)), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
}
#endif

/// The first 32-bit `words` of a vector, and zeros. Much slower than a whole one where it misses the cache.
template <class Vector>
Vector load_first(const void* memory, Index words) {
#ifdef __AVX512F__
    if constexpr (sizeof(Vector) == 64) return Vector(_mm512_maskz_loadu_ps((1U << words) - 1, memory));
#endif
#ifdef __AVX2__
    if constexpr (sizeof(Vector) == 32)
        return Vector(_mm256_maskload_ps(static_cast<const float*>(memory), first_words(words)));
#endif
    Vector vector{};
    std::memcpy(&vector, memory, words * sizeof(float));
    return vector;
}

template <class Vector>
void store_first(void* memory, Vector vector, Index words) {
#ifdef __AVX512F__
    if constexpr (sizeof(Vector) == 64) {
        _mm512_mask_storeu_ps(memory, (1U << words) - 1, __m512(vector));
        return;
    }
#endif
#ifdef __AVX2__
    if constexpr (sizeof(Vector) == 32) {
        _mm256_maskstore_ps(static_cast<float*>(memory), first_words(words), __m256(vector));
        return;
    }
#endif
    std::memcpy(memory, &vector, words * sizeof(float));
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
    } else if (bytes % vector_bytes == 0 && bytes <= longest_inlined) {
        for (Index i = 0; i < bytes; i += vector_bytes) copy_vector(to + i, from + i);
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
