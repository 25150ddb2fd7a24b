#pragma once

#include <lamina/framework/core/fields.h>

#include <string>
#include <string_view>

namespace lamina {

inline constexpr size_t max_json_depth = 32;

/// Throws on a syntax error, naming its line; on a duplicate key; and on nesting beyond the limit.
Json parse_JSON(std::string_view text);

bool is_utf8(const std::string& text);

/// Without white space. Throws if a string is not UTF-8.
std::string print_JSON(const Json& json);

/// The same with a line for each member of the first two levels, such as each layer.
std::string print_for_editing(const Json& json);

}  // namespace lamina
