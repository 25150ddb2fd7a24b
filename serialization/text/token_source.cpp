#include <lamina/framework/core/fail.h>
#include <lamina/serialization/text/token_source.h>

#include <nlohmann/json.hpp>

#include <algorithm>

namespace lamina {

TokenSource::TokenSource(const TextRequest& request)
    : name_(request.name),
      encoding_{request.stored ? request.stored->vocabulary : Vocabulary(request.unit), request.column, request.target},
      is_fitted_(request.stored != nullptr),
      most_ids_(request.most_ids),
      warn_(request.options.warn),
      corpus_(request.unit) {}

void TokenSource::warn(const std::string& finding) const {
    if (warn_) warn_(name_ + ": " + finding);
}

DataSource::Fit TokenSource::fit_to(std::span<const Corpus::Passage> passages, Index length) const {
    Fit fit{.preprocessing = {.inputs = {{.byte_scale = 1}}}, .widths = {.inputs = {{length}}}};
    TextEncoding& fitted = fit.preprocessing.text.emplace(encoding_);
    if (!is_fitted_) fitted.vocabulary = within(name_, [&] { return corpus_.fit(passages, most_ids_); });
    fit.widths.vocabulary = fitted.vocabulary.size();
    return fit;
}

std::vector<std::int32_t> TokenSource::ids_for(const Model& model) const {
    if (!model.preprocessing || !model.preprocessing->text) fail("{}: the model is not fitted to text", name_);
    const Vocabulary& vocabulary = model.preprocessing->text->vocabulary;
    const std::vector<Graph::Input>& inputs = model.network.graph().inputs();
    const std::optional<IntegerRange>& taken = model.network.integers(0);
    if (inputs.size() > 1 || inputs[0].shape.rank() != 1 || !taken)
        fail("{}: text needs a network with one input, shaped [length], that an embedding reads", name_);
    if (taken->most + 1 < vocabulary.size())
        fail(R"({}: the vocabulary has {} ids, and the embedding only {}; give it "vocabulary": "auto")", name_,
             vocabulary.size(), taken->most + 1);

    std::vector<std::int32_t> ids = within(name_, [&] { return corpus_.ids_in(vocabulary); });
    const Index strangers = std::ranges::count(ids, Vocabulary::unknown);
    if (is_fitted_ && 2 * strangers > std::ssize(ids))
        warn(fmt::format("the model does not know {} of the {} {}s; is this the kind of text that it was trained on?",
                         strangers, ids.size(), to_string(unit())));
    return ids;
}

Json TokenSource::described(const Json& layers, Index length, const Regimen& regimen) const {
    constexpr Index features = 64;
    const Index epochs = regimen.wanted_steps / divide_up(size(), regimen.batch_size);
    const Json training{{"loss", "cross_entropy"},
                        {"optimizer", {{"type", "adamw"}, {"learning_rate", 0.005}}},
                        {"schedule", {{"type", "cosine"}}},
                        {"batch_size", regimen.batch_size},
                        {"epochs", std::clamp(epochs, regimen.least_epochs, regimen.most_epochs)},
                        {"validation_split", regimen.validation_split}};
    Json all = layers;
    all.insert(all.begin(),
               Json{{"type", "embedding"}, {"name", "embedding"}, {"vocabulary", "auto"}, {"features", features}});
    Json data{{"tokens", to_string(unit())}, {"vocabulary_size", most_ids_}};
    if (!encoding_.column.empty()) data.update({{"text", encoding_.column}, {"target", encoding_.target}});
    if (length > 0) data["length"] = length;
    return {{"version", 1}, {"inputs", {{"tokens", "auto"}}}, {"layers", all}, {"training", training}, {"data", data}};
}

}  // namespace lamina
