#include <lamina/framework/core/fail.h>
#include <lamina/serialization/table/cell.h>
#include <lamina/serialization/text/vocabulary.h>

namespace lamina {

Vocabulary::Vocabulary(TokenUnit unit, std::vector<std::string> tokens) : unit_(unit), tokens_(std::move(tokens)) {
    for (const std::string& token : tokens_)
        if (token.empty() || !ids_.emplace(token, ids_.size() + 1).second)
            fail("a vocabulary's tokens must differ and not be empty, unlike {}", shown(token));
}

std::int32_t Vocabulary::id_of(const std::string& token) const {
    const auto found = ids_.find(token);
    return found == ids_.end() ? unknown : found->second;
}

std::vector<std::int32_t> Vocabulary::encode(std::string_view text) const {
    std::vector<std::int32_t> ids;
    split_tokens(text, unit_, [&](std::string_view token) { ids.push_back(id_of(std::string(token))); });
    return ids;
}

std::string Vocabulary::decode(std::span<const std::int32_t> ids) const {
    constexpr std::string_view replacement = "\xEF\xBF\xBD";
    std::string text;
    for (const std::int32_t id : ids)
        if (id >= 0) append_token(text, id == unknown || id >= size() ? replacement : tokens_[id - 1], unit_);
    return text;
}

}  // namespace lamina
