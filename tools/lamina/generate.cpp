#include <lamina/framework/core/fail.h>
#include <lamina/framework/core/stopwatch.h>
#include <lamina/framework/generation/generator.h>

#include "commands.h"
#include "format.h"
#include "setup.h"

#include <fmt/format.h>

#include <charconv>
#include <cstdio>
#include <sstream>

namespace lamina::program {
namespace {

std::vector<std::int32_t> parse_ids(const std::string& text) {
    std::vector<std::int32_t> ids;
    std::istringstream words(text);
    for (std::string word; words >> word;) {
        const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), ids.emplace_back());
        if (error != std::errc{} || end != word.data() + word.size())
            fail("--ids: expected whole numbers between spaces, found '{}'", word);
    }
    return ids;
}

const Vocabulary* vocabulary_of(const Model& model) {
    if (!model.preprocessing) return nullptr;
    const std::optional<TextEncoding>& text = model.preprocessing->text;
    return text ? &text->vocabulary : nullptr;
}

std::vector<std::int32_t> prompt_of(const GenerateCommand& command, const Vocabulary* vocabulary) {
    if (command.ids) return parse_ids(*command.ids);
    if (!command.prompt) fail("give the text to continue with --prompt, or its token ids with --ids");
    if (!vocabulary) fail("{}: has no vocabulary, since it was not trained on text; use --ids", command.model.path);

    std::vector<std::int32_t> ids = within("--prompt", [&] { return vocabulary->encode(*command.prompt); });
    if (const auto unknown = std::ranges::count(ids, Vocabulary::unknown); unknown > 0)
        print_warning(fmt::format("the prompt has {} that the model does not know", counted(unknown, "token")));
    return ids;
}

/// Writes each token as soon as it is known: as text, or without a vocabulary as its id.
class TokenWriter {
public:
    explicit TokenWriter(const Vocabulary* vocabulary) : vocabulary_(vocabulary) {}

    // False once the output cannot take more.

    bool write(std::int32_t id) {
        if (!vocabulary_) return write(fmt::format("{}{}", last_letter_.empty() ? "" : " ", id));
        std::string text = last_letter_;
        append_token(text, vocabulary_->decode({&id, 1}), vocabulary_->unit());
        return write(std::string_view(text).substr(last_letter_.size()));
    }

    bool write(std::string_view text) {
        if (!text.empty()) last_letter_ = text.back();
        return std::fwrite(text.data(), 1, text.size(), stdout) == text.size() && std::fflush(stdout) == 0;
    }

private:
    const Vocabulary* vocabulary_;
    std::string last_letter_;  ///< It decides whether a word needs a space.
};

void check_stop_id(std::int32_t id, Index ids, const Sampling& sampling) {
    if (id < 0 || id >= ids) fail("--stop-id: {} is no token id: the network has those from 0 to {}", id, ids - 1);
    if (std::ranges::count(sampling.excluded, id) > 0)
        fail("--stop-id: {} stands for no text, so it is never drawn", id);
}

}  // namespace

void run(const GenerateCommand& command) {
    command.sampling.check();
    const Model model = open_trained_model(command.model);
    const Vocabulary* const vocabulary = vocabulary_of(model);

    // A network may score more ids than its text had tokens.
    Sampling sampling = command.sampling;
    for (std::int32_t id = 0; vocabulary && id < model.network.output_shape().back(); ++id)
        if (id == Vocabulary::unknown || id >= vocabulary->size()) sampling.excluded.push_back(id);
    Generator generator = within(command.model.path, [&] {
        return Generator(model.network, sampling, command.no_cache ? Caching::Off : Caching::Auto);
    });
    if (command.stop_id) check_stop_id(*command.stop_id, model.network.output_shape().back(), sampling);
    const std::vector<std::int32_t> prompt = prompt_of(command, vocabulary);
    generator.add(prompt);

    std::ignore = generator.logits();
    announce(model.network);
    TokenWriter writer(command.ids ? nullptr : vocabulary);
    if (command.prompt)
        writer.write(*command.prompt);
    else
        for (const std::int32_t id : prompt) writer.write(id);

    const Stopwatch watch;
    Index count = 0;
    for (; count < command.count; ++count)
        if (const std::int32_t id = generator.next(); id == command.stop_id || !writer.write(id)) break;
    fmt::print("\n");
    if (std::fflush(stdout) == 0)
        fmt::print(stderr, "Generated {} in {:.2f} s\n", counted(count, "token"), watch.seconds());
}

}  // namespace lamina::program
