#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

namespace lamina {

enum class TokenUnit : std::uint8_t {
    Character,  ///< A code point.
    Word,       ///< A run of letters and digits in lower case, a line's end, or any other character but a space.
};

/// "character" or "word".
std::string_view to_string(TokenUnit unit);

/// Hands over each token of a UTF-8 text. A line ends in "\n", however it was written.
void split_tokens(std::string_view text, TokenUnit unit, const std::function<void(std::string_view)>& take);

/// Adds a token to a text, with a space before it if it is a word that needs one. Changes nothing that is there.
void append_token(std::string& text, std::string_view token, TokenUnit unit);

}  // namespace lamina
