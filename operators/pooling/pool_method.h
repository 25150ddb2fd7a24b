#pragma once

#include <cstdint>

namespace lamina {

enum class PoolMethod : std::uint8_t { Max, Average };

}  // namespace lamina
