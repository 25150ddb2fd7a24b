#pragma once

#include <cstdint>

namespace lamina {

enum class PoolMethod : std::uint8_t { Max, Average };

/// What a maximum does with NaN: give NaN, or take it for minus infinity.
enum class PoolNan : std::uint8_t { Propagate, Ignore };

}  // namespace lamina
