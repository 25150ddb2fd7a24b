#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace lamina {

/// "unknown <kind> 'name'", followed by the nearest of `known` if it is near and, when they are few, all of them.
std::string unknown_name_message(std::string_view kind, std::string_view name, const std::vector<std::string>& known);

/// The names separated by commas.
std::string join(const std::vector<std::string>& names);

}  // namespace lamina
