#pragma once

#include <lamina/framework/core/index.h>

#include <cstdint>
#include <string_view>
#include <tuple>
#include <type_traits>

namespace lamina {

enum class DataType : std::uint8_t { F64, F32, F16, BF16, I64, I32, I16, I8, U64, U32, U16, U8 };

/// The 16-bit floats, as storage. `copy` converts them.
struct Float16 {
    std::uint16_t bits;
};
struct BFloat16 {
    std::uint16_t bits;
};

/// The C++ type of each DataType, in order.
using ElementTypes = std::tuple<double, float, Float16, BFloat16, std::int64_t, std::int32_t, std::int16_t, std::int8_t,
                                std::uint64_t, std::uint32_t, std::uint16_t, std::uint8_t>;

template <class T, size_t position = 0>
constexpr DataType data_type_of() {
    if constexpr (std::is_same_v<std::remove_const_t<T>, std::tuple_element_t<position, ElementTypes>>)
        return static_cast<DataType>(position);
    else
        return data_type_of<T, position + 1>();
}

/// Calls `action` with a value of the C++ type that `type` stands for.
template <size_t position = 0, class Action>
decltype(auto) with_element_type(DataType type, const Action& action) {
    if constexpr (position + 1 < std::tuple_size_v<ElementTypes>) {
        if (type != static_cast<DataType>(position)) return with_element_type<position + 1>(type, action);
    }
    return action(std::tuple_element_t<position, ElementTypes>{});
}

inline Index size_of(DataType type) {
    return with_element_type(type, [](auto element) { return Index{sizeof element}; });
}

constexpr bool is_floating(DataType type) { return type <= DataType::BF16; }

/// Such as "float32".
std::string_view to_string(DataType type);

}  // namespace lamina
