#pragma once

#include <string>
#include <string_view>

namespace lamina::test {

/// Hands bytes to the parser that has a folder of that name in corpus/, and uses the result as the program would.
/// Returns false if they are refused with an `Error`. Any other exception is a fault.
bool is_accepted(const std::string& parser, std::string_view bytes);

}  // namespace lamina::test
