#include <lamina/framework/core/fail.h>
#include <lamina/serialization/text/corpus.h>

#include <algorithm>

namespace lamina {

Corpus::Passage Corpus::add(std::string_view text) {
    const Index first = size();
    split_tokens(text, unit_, [&](std::string_view token) {
        if (size() == max_elements) fail("the text is over the limit of {} tokens", max_elements);
        numbers_.push_back(spellings_.try_emplace(std::string(token), spellings_.size()).first->second);
    });
    return {first, size() - first};
}

Vocabulary Corpus::fit(std::span<const Passage> passages, Index most_ids) const {
    std::vector<Index> counts(spellings_.size());
    for (const Passage& passage : passages)
        for (const std::int32_t number : std::span(numbers_).subspan(passage.first, passage.count)) ++counts[number];

    const Index least = unit_ == TokenUnit::Word ? 2 : 1;
    std::vector<std::pair<Index, std::string_view>> ranked;
    for (const auto& [spelling, number] : spellings_)
        if (counts[number] >= least) ranked.emplace_back(-counts[number], spelling);
    if (ranked.empty())
        fail("no {} appears {} in the training text; give more of it{}", to_string(unit_),
             least > 1 ? "twice" : "at all", least > 1 ? ", or use --tokens character" : "");
    std::ranges::sort(ranked);
    ranked.resize(std::min(std::ssize(ranked), most_ids - 1));

    std::vector<std::string> tokens(ranked.size());
    std::ranges::transform(ranked, tokens.begin(), [](const auto& entry) { return std::string(entry.second); });
    return Vocabulary(unit_, std::move(tokens));
}

std::vector<std::int32_t> Corpus::ids_in(const Vocabulary& vocabulary) const {
    if (vocabulary.unit() != unit_) fail("the text was split into other tokens; open it for this model");
    std::vector<std::int32_t> id_of(spellings_.size());
    for (const auto& [spelling, number] : spellings_) id_of[number] = vocabulary.id_of(spelling);
    std::vector<std::int32_t> ids(numbers_.size());
    std::ranges::transform(numbers_, ids.begin(), [&](std::int32_t number) { return id_of[number]; });
    return ids;
}

}  // namespace lamina
