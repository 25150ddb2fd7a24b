#pragma once

// Vectors as wide as the including source is compiled for. So each such source has these to itself.

#include <lamina/framework/core/host_vector.h>

namespace lamina::cpu {
namespace {  // NOLINT(misc-anonymous-namespace-in-header)

using Vector [[gnu::vector_size(vector_bytes)]] = float;
using Integers [[gnu::vector_size(vector_bytes)]] = std::int32_t;
inline constexpr Index lanes = vector_bytes / sizeof(float);

/// Calls `body(i)` for each i below `count`, unrolled, so that arrays of vectors stay in registers.
template <int count, class Body>
void each(const Body& body) {
#pragma GCC unroll 36
    for (int i = 0; i < count; ++i) body(i);
}

/// A template argument would lose the vector's attribute.
template <int count>
struct Vectors {
    Vector values[count];  // NOLINT(modernize-avoid-c-arrays)

    Vector& operator[](int i) { return values[i]; }
    const Vector& operator[](int i) const { return values[i]; }
};

/// Reads and writes floats, and bytes as integers.
struct AllLanes {
    static Vector load(const float* values) {
        Vector vector;
        std::memcpy(&vector, values, sizeof vector);
        return vector;
    }

    static void store(float* values, Vector vector) { std::memcpy(values, &vector, sizeof vector); }

    static Integers load(const std::uint8_t* bytes) {
        Integers integers;
#ifdef __AVX512F__
        integers = Integers(_mm512_maskz_cvtepu8_epi32(0xffff, _mm_loadu_epi8(bytes)));
#elif defined(__AVX2__)
        integers = Integers(_mm256_cvtepu8_epi32(_mm_loadu_si64(bytes)));
#else
        each<lanes>([&](int i) { integers[i] = bytes[i]; });
#endif
        return integers;
    }

    static void store(std::uint8_t* bytes, Integers integers) {
#ifdef __AVX512F__
        _mm_storeu_epi8(bytes, _mm512_maskz_cvtepi32_epi8(0xffff, __m512i(integers)));
#elif defined(__AVX2__)
        const __m128i halves =
            _mm_packus_epi32(_mm256_castsi256_si128(__m256i(integers)), _mm256_extracti128_si256(__m256i(integers), 1));
        _mm_storeu_si64(bytes, _mm_packus_epi16(halves, halves));
#else
        each<lanes>([&](int i) { bytes[i] = static_cast<std::uint8_t>(integers[i]); });
#endif
    }
};

/// Touches only the first `count` values of a vector, and reads the others as zeros.
#ifdef __AVX512F__
class FirstLanes {
public:
    explicit FirstLanes(Index count) : mask_((1U << count) - 1) {}

    Vector load(const float* values) const { return _mm512_maskz_loadu_ps(mask_, values); }
    void store(float* values, Vector vector) const { _mm512_mask_storeu_ps(values, mask_, vector); }

    Integers load(const std::uint8_t* bytes) const {
        return Integers(_mm512_maskz_cvtepu8_epi32(mask_, _mm_maskz_loadu_epi8(mask_, bytes)));
    }
    void store(std::uint8_t* bytes, Integers integers) const {
        _mm_mask_storeu_epi8(bytes, mask_, _mm512_maskz_cvtepi32_epi8(mask_, __m512i(integers)));
    }

private:
    __mmask16 mask_;
};
#else
class FirstLanes {
public:
    explicit FirstLanes(Index count) : count_(static_cast<int>(count)) {}

#ifdef __AVX2__
    Vector load(const float* values) const { return _mm256_maskload_ps(values, mask()); }
    void store(float* values, Vector vector) const { _mm256_maskstore_ps(values, mask(), vector); }
#endif

    template <class T>
    [[gnu::noinline]] auto load(const T* values) const {
        decltype(AllLanes::load(values)) vector{};
        for (int i = 0; i < count_; ++i) vector[i] = values[i];
        return vector;
    }

    template <class T, class Values>
    [[gnu::noinline]] void store(T* values, Values vector) const {
        for (int i = 0; i < count_; ++i) values[i] = static_cast<T>(vector[i]);
    }

private:
#ifdef __AVX2__
    [[nodiscard]] __m256i mask() const { return __m256i(Integers{0, 1, 2, 3, 4, 5, 6, 7} < count_); }
#endif

    int count_;
};
#endif

/// Calls `body(first, lanes)` for each vector of `count` floats. Whole ones go unmasked, since processors do not fetch
/// ahead of masked loads.
template <class Body>
void for_each_vector(Index count, const Body& body) {
    Index first = 0;
    for (; first + lanes <= count; first += lanes) body(first, AllLanes{});
    if (first < count) body(first, FirstLanes(count - first));
}

}  // namespace
}  // namespace lamina::cpu
