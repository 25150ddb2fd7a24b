#pragma once

#include <lamina/serialization/text/vocabulary.h>

namespace lamina {

/// Texts as one run of tokens, before a vocabulary is chosen: four bytes for each, and every spelling once.
class Corpus {
public:
    struct Passage {
        Index first = 0;
        Index count = 0;
    };

    explicit Corpus(TokenUnit unit) : unit_(unit) {}

    [[nodiscard]] Index size() const { return std::ssize(numbers_); }

    /// Throws unless the text is UTF-8.
    Passage add(std::string_view text);

    /// The commonest tokens in those passages, for at most `most_ids`. A word must appear twice, so that training meets
    /// the unknown token too.
    [[nodiscard]] Vocabulary fit(std::span<const Passage> passages, Index most_ids) const;

    /// Each of the corpus's tokens in turn.
    [[nodiscard]] std::vector<std::int32_t> ids_in(const Vocabulary& vocabulary) const;

private:
    TokenUnit unit_;
    std::unordered_map<std::string, std::int32_t> spellings_;
    std::vector<std::int32_t> numbers_;
};

}  // namespace lamina
