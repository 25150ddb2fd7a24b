#include <lamina/framework/tensor/convert.h>
#include <lamina/framework/tensor/eigen.h>

#include <algorithm>
#include <cmath>
#include <limits>

namespace lamina {
namespace {

template <class T>
constexpr bool is_half = std::is_same_v<T, Float16> || std::is_same_v<T, BFloat16>;

template <class T>
using EigenHalf = std::conditional_t<std::is_same_v<T, Float16>, Eigen::half, Eigen::bfloat16>;

template <class To, class From>
To convert_one(From value) {
    if constexpr (std::is_same_v<From, To>) {
        return value;
    } else if constexpr (is_half<From>) {
        return convert_one<To>(static_cast<float>(Eigen::numext::bit_cast<EigenHalf<From>>(value.bits)));
    } else if constexpr (is_half<To>) {
        return {Eigen::numext::bit_cast<std::uint16_t>(EigenHalf<To>(static_cast<float>(value)))};
    } else if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
        // A cast from outside the integer's range is undefined.
        using Limits = std::numeric_limits<To>;
        if (value >= static_cast<From>(Limits::max())) return Limits::max();
        return value > static_cast<From>(Limits::min()) ? static_cast<To>(value) : Limits::min();
    } else {
        return static_cast<To>(value);
    }
}

template <class From, class To>
void convert(const void* source, void* destination, Index count, double scale) {
    const auto* from = static_cast<const From*>(source);
    auto* to = static_cast<To*>(destination);
    if constexpr (std::is_floating_point_v<To>) {
        const auto factor = static_cast<To>(scale);
        for (Index i = 0; i < count; ++i) to[i] = convert_one<To>(from[i]) * factor;
    } else {
        for (Index i = 0; i < count; ++i)
            to[i] = scale == 1 ? convert_one<To>(from[i]) : convert_one<To>(convert_one<double>(from[i]) * scale);
    }
}

}  // namespace

Converter converter(DataType source, DataType destination) {
    return with_element_type(source, [&]<class From>(From) {
        return with_element_type(destination, []<class To>(To) -> Converter { return convert<From, To>; });
    });
}

}  // namespace lamina
