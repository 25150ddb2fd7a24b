#pragma once

// Most cells are numbers such as -12.345. Their signs and lengths vary at random, so a parser that branches on each
// letter spends most of its time on wrong guesses. This one takes 16 letters at once.

#include <array>
#include <bit>
#include <cstdint>
#include <string_view>

#ifdef __SSE4_1__
#include <immintrin.h>
#endif

namespace lamina {

struct ShortNumber {
    double value = 0;
    size_t length = 0;  ///< 0 leaves the text to a general parser.
};

/// The minus, digits and decimal mark that `text` starts with, correctly rounded, if they take at most 15 letters.
inline ShortNumber short_number_in([[maybe_unused]] std::string_view text, [[maybe_unused]] char decimal) {
#ifdef __SSE4_1__
    // NOLINTBEGIN(portability-simd-intrinsics)
    constexpr int width = 16;
    static constexpr std::array<double, width> powers_of_ten{1e0, 1e1, 1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                                             1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15};
    if (text.size() < width) return {};
    const __m128i letters = _mm_loadu_si128(reinterpret_cast<const __m128i*>(text.data()));
    const __m128i digits = _mm_sub_epi8(letters, _mm_set1_epi8('0'));
    const __m128i is_digit = _mm_cmpeq_epi8(_mm_min_epu8(digits, _mm_set1_epi8(9)), digits);

    // A bit for each letter.
    const unsigned minus = text[0] == '-' ? 1 : 0;
    const unsigned others = ~static_cast<unsigned>(_mm_movemask_epi8(is_digit)) ^ minus;
    const auto marks = static_cast<unsigned>(_mm_movemask_epi8(_mm_cmpeq_epi8(letters, _mm_set1_epi8(decimal))));
    const unsigned mark = marks & others & -others;
    const int length = std::countr_zero(others ^ mark);
    const int has_mark = mark != 0 ? 1 : 0;
    if (length == width || length == static_cast<int>(minus) + has_mark) return {};
    const int decimals = length - std::countr_zero(others) - has_mark;

    // Moves the digits to the right end, closing up over the mark. A negative source gives a zero.
    const __m128i from_end = _mm_setr_epi8(16, 15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1);
    const __m128i is_whole = _mm_cmpgt_epi8(from_end, _mm_set1_epi8(static_cast<char>(decimals)));
    const __m128i sources = _mm_sub_epi8(_mm_sub_epi8(_mm_set1_epi8(static_cast<char>(length)), from_end),
                                         _mm_and_si128(is_whole, _mm_set1_epi8(static_cast<char>(has_mark))));
    const __m128i ones = _mm_shuffle_epi8(_mm_and_si128(digits, is_digit), sources);

    const __m128i twos = _mm_maddubs_epi16(ones, _mm_set1_epi16(1 << 8 | 10));
    const __m128i fours = _mm_madd_epi16(twos, _mm_set1_epi32(1 << 16 | 100));
    const __m128i eights = _mm_madd_epi16(_mm_packus_epi32(fours, fours), _mm_set1_epi32(1 << 16 | 10'000));
    const std::int64_t all = std::int64_t{_mm_cvtsi128_si32(eights)} * 100'000'000 + _mm_extract_epi32(eights, 1);

    // Both operands are exact, so the quotient is rounded once.
    const double magnitude = static_cast<double>(all) / powers_of_ten[static_cast<size_t>(decimals)];
    return {.value = std::bit_cast<double>(std::bit_cast<std::uint64_t>(magnitude) | std::uint64_t{minus} << 63U),
            .length = static_cast<size_t>(length)};
    // NOLINTEND(portability-simd-intrinsics)
#else
    return {};
#endif
}

}  // namespace lamina
