#pragma once

// Bytes in memory as the lanes of a vector of integers, for the winners of max pooling.

#include <lamina/framework/core/host_vector.h>

namespace lamina::cpu::inline LAMINA_VECTORS {

#ifdef __AVX512F__

inline Integers load_bytes(const std::uint8_t* bytes, AllLanes /*part*/) {
    return Integers(_mm512_maskz_cvtepu8_epi32(0xffff, _mm_loadu_epi8(bytes)));
}

inline void store_bytes(std::uint8_t* bytes, Integers integers, AllLanes /*part*/) {
    _mm_storeu_epi8(bytes, _mm512_maskz_cvtepi32_epi8(0xffff, __m512i(integers)));
}

inline Integers load_bytes(const std::uint8_t* bytes, FirstLanes part) {
    const __mmask16 mask = lane_mask(part.count);
    return Integers(_mm512_maskz_cvtepu8_epi32(mask, _mm_maskz_loadu_epi8(mask, bytes)));
}

inline void store_bytes(std::uint8_t* bytes, Integers integers, FirstLanes part) {
    const __mmask16 mask = lane_mask(part.count);
    _mm_mask_storeu_epi8(bytes, mask, _mm512_maskz_cvtepi32_epi8(mask, __m512i(integers)));
}

#else

inline Integers load_bytes(const std::uint8_t* bytes, AllLanes /*part*/) {
#ifdef __AVX2__
    return Integers(_mm256_cvtepu8_epi32(_mm_loadu_si64(bytes)));
#else
    Integers integers{};
    unrolled<lanes>([&](int i) { integers[i] = bytes[i]; });
    return integers;
#endif
}

inline void store_bytes(std::uint8_t* bytes, Integers integers, AllLanes /*part*/) {
#ifdef __AVX2__
    const __m128i halves =
        _mm_packus_epi32(_mm256_castsi256_si128(__m256i(integers)), _mm256_extracti128_si256(__m256i(integers), 1));
    _mm_storeu_si64(bytes, _mm_packus_epi16(halves, halves));
#else
    unrolled<lanes>([&](int i) { bytes[i] = static_cast<std::uint8_t>(integers[i]); });
#endif
}

[[gnu::noinline]] inline Integers load_bytes(const std::uint8_t* bytes, FirstLanes part) {
    Integers integers{};
    for (Index i = 0; i < part.count; ++i) integers[i] = bytes[i];
    return integers;
}

[[gnu::noinline]] inline void store_bytes(std::uint8_t* bytes, Integers integers, FirstLanes part) {
    for (Index i = 0; i < part.count; ++i) bytes[i] = static_cast<std::uint8_t>(integers[i]);
}

#endif

}  // namespace lamina::cpu::inline LAMINA_VECTORS
