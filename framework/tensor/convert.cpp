#include <lamina/framework/tensor/bfloat16.h>
#include <lamina/framework/tensor/convert.h>
#include <lamina/framework/tensor/eigen.h>
#include <lamina/framework/tensor/strided/number_map.h>

#include <algorithm>

namespace lamina {
namespace {

template <class T>
constexpr bool is_half = std::is_same_v<T, Float16> || std::is_same_v<T, BFloat16>;

float widened(Float16 value) { return static_cast<float>(Eigen::numext::bit_cast<Eigen::half>(value.bits)); }

/// To the nearest, and on a tie to the even one.
template <class Half>
Half narrowed(float value) {
    if constexpr (std::is_same_v<Half, Float16>)
        return {Eigen::numext::bit_cast<std::uint16_t>(Eigen::half(value))};
    else
        return to_bfloat16(value);
}

/// Converts whole vectors between fp16 and fp32, which compilers do not do themselves, and says how far it got.
template <class From, class To>
Index convert_vectors([[maybe_unused]] const From* from, [[maybe_unused]] To* to, [[maybe_unused]] Index count) {
    Index done = 0;
#ifdef __F16C__
    if constexpr (std::is_same_v<From, Float16> && std::is_same_v<To, float>) {
        for (; done + 8 <= count; done += 8)
            _mm256_storeu_ps(to + done,
                             _mm256_cvtph_ps(_mm_loadu_si128(reinterpret_cast<const __m128i*>(from + done))));
    } else if constexpr (std::is_same_v<From, float> && std::is_same_v<To, Float16>) {
        for (; done + 8 <= count; done += 8)
            _mm_storeu_si128(reinterpret_cast<__m128i*>(to + done),
                             _mm256_cvtps_ph(_mm256_loadu_ps(from + done), _MM_FROUND_TO_NEAREST_INT));
    }
#endif
    return done;
}

template <class To, class From>
To convert_one(From value) {
    if constexpr (std::is_same_v<From, To>) {
        return value;
    } else if constexpr (is_half<From>) {
        return convert_one<To>(widened(value));
    } else if constexpr (is_half<To>) {
        return narrowed<To>(static_cast<float>(value));
    } else if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
        return strided::saturated<To>(value);
    } else {
        return static_cast<To>(value);
    }
}

template <class From, class To>
void convert(const void* source, void* destination, Index count, double scale) {
    const auto* from = static_cast<const From*>(source);
    auto* to = static_cast<To*>(destination);
    if (scale == 1) {
        for (Index i = convert_vectors(from, to, count); i < count; ++i) to[i] = convert_one<To>(from[i]);
    } else {
        using Real = std::conditional_t<std::is_floating_point_v<To>, To, double>;
        const auto factor = static_cast<Real>(scale);
        for (Index i = 0; i < count; ++i) to[i] = convert_one<To>(convert_one<Real>(from[i]) * factor);
    }
}

}  // namespace

Converter converter(DataType source, DataType destination) {
    return with_element_type(source, [&]<class From>(From) {
        return with_element_type(destination, []<class To>(To) -> Converter { return convert<From, To>; });
    });
}

}  // namespace lamina
