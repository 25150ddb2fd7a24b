#pragma once

// RFC 4648, with padding.

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace lamina {

std::string to_base64(std::span<const std::byte> bytes);

/// Throws on any text that `to_base64` could not have written.
std::vector<std::byte> from_base64(std::string_view text);

}  // namespace lamina
