#pragma once

// Compiled kernels and tuning choices, kept between runs in $LAMINA_CACHE, or else in the user's cache folder.
// Everything in it can be made again, so an entry that cannot be read or written is simply absent.

#include <optional>
#include <string>
#include <string_view>

namespace lamina::cuda {

std::optional<std::string> read_cache(std::string_view key);
void write_cache(std::string_view key, std::string_view value);

}  // namespace lamina::cuda
