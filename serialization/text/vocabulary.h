#pragma once

#include <lamina/framework/core/index.h>
#include <lamina/serialization/text/tokens.h>

#include <span>
#include <unordered_map>
#include <vector>

namespace lamina {

/// The tokens that a model knows. They have the ids from 1 on.
class Vocabulary {
public:
    /// The id of every other token.
    static constexpr std::int32_t unknown = 0;

    /// Throws if a token is empty or repeated.
    explicit Vocabulary(TokenUnit unit = TokenUnit::Character, std::vector<std::string> tokens = {});

    [[nodiscard]] TokenUnit unit() const { return unit_; }
    [[nodiscard]] const std::vector<std::string>& tokens() const { return tokens_; }

    /// How many ids there are, with `unknown`.
    [[nodiscard]] Index size() const { return std::ssize(tokens_) + 1; }

    [[nodiscard]] std::int32_t id_of(const std::string& token) const;

    /// Throws unless the text is UTF-8.
    [[nodiscard]] std::vector<std::int32_t> encode(std::string_view text) const;

    /// Leaves out padding, and writes U+FFFD for an id without a token. More ids only ever add to the text.
    [[nodiscard]] std::string decode(std::span<const std::int32_t> ids) const;

private:
    TokenUnit unit_;
    std::vector<std::string> tokens_;
    std::unordered_map<std::string, std::int32_t> ids_;
};

}  // namespace lamina
