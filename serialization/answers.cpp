#include <lamina/framework/core/fail.h>
#include <lamina/framework/objective/criterion.h>
#include <lamina/serialization/answers.h>

#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>

namespace lamina {
namespace {

void softmax(std::span<double> scores) {
    const double largest = std::ranges::max(scores);
    double sum = 0;
    for (double& score : scores) {
        score = std::exp(score - largest);
        sum += score;
    }
    for (double& score : scores) score /= sum;
}

/// What the loss of the first output takes as targets.
Loss::Target target_of(const Model& model) {
    if (!model.training) return Loss::Target::Values;
    const Criterion criterion(model.training->loss, model.network);
    return criterion.loss_of(0) ? criterion.loss_of(0)->target() : Loss::Target::Values;
}

/// An id without a token is written like "<0>", which no token can be.
Names token_names(const Vocabulary& vocabulary, Index ids) {
    Names names;
    for (Index id = 0; id < ids; ++id) {
        const bool has_token = id != Vocabulary::unknown && id < vocabulary.size();
        names.push_back(has_token ? vocabulary.tokens()[id - 1] : fmt::format("<{}>", id));
    }
    return names;
}

/// The class names, which are numbers unless the model has its own. None if it predicts values.
Names classes_of(const Model& model) {
    if (const Vocabulary* const vocabulary = predicted_vocabulary(model))
        return token_names(*vocabulary, model.network.output_shape().back());
    const bool classifies = ends_in("softmax", model.network) || target_of(model) == Loss::Target::Classes;
    Names classes = model.classes;
    while (classifies && std::ssize(classes) < model.network.output_shape().back())
        classes.push_back(std::to_string(classes.size()));
    return classes;
}

std::vector<Answer> numbered_answers(const Model& model) {
    const Shape shape = model.network.output_shape();
    const bool names_choice = shape.back() == 1 && model.classes.size() == 2;
    const bool is_binary = names_choice || target_of(model) == Loss::Target::Probabilities;
    const auto classes =
        std::make_shared<const Names>(is_binary && !names_choice ? Names{"0", "1"} : classes_of(model));
    const auto otherwise = classes->empty() ? Answer::Kind::Value : Answer::Kind::Scores;
    const auto kind = is_binary ? Answer::Kind::Logit : otherwise;
    const size_t width = kind == Answer::Kind::Scores ? classes->size() : 1;
    const size_t count = static_cast<size_t>(shape.size()) / width;
    const bool are_named = is_binary && shape.size() == shape.back() && count == model.classes.size();

    std::vector<Answer> answers;
    for (size_t position = 0; position < count; ++position) {
        const std::string name = are_named ? model.classes[position] : std::to_string(position);
        answers.push_back(
            {.kind = kind, .suffix = count == 1 ? "" : '_' + name, .offset = position * width, .classes = classes});
    }
    return answers;
}

size_t output_named(const Model& model, const std::string& name) {
    const Names outputs = model.network.graph().outputs();
    const auto found = std::ranges::find(outputs, name);
    if (found == outputs.end()) fail("the network lacks the output '{}' that was trained on the table", name);
    return static_cast<size_t>(found - outputs.begin());
}

/// One for each target and each step of the horizon.
std::vector<Answer> table_answers(const Model& model, const TableEncoding& table) {
    std::vector<Answer> answers;
    for (size_t head = 0; head < table.output_count(); ++head) {
        const size_t output = table.outputs.empty() ? 0 : output_named(model, table.outputs[head]);
        if (model.network.output_shape(output).size() != table.output_width(head))
            fail("the network's output is shaped {}, but its table's targets take {} values",
                 to_string(model.network.output_shape(output)), table.output_width(head));
        size_t offset = 0;
        for (Index step = 1; step <= table.horizon; ++step)
            for (const size_t position : table.targets_in(head)) {
                const TableEncoding::Target& target = table.targets[position];
                const auto unscored = target.is_logit ? Answer::Kind::Logit : Answer::Kind::Value;
                answers.push_back({.kind = target.has_scores() ? Answer::Kind::Scores : unscored,
                                   .suffix = '_' + target.name + (table.horizon > 1 ? fmt::format("_{}", step) : ""),
                                   .output = output,
                                   .offset = offset++,
                                   .classes = std::make_shared<const Names>(target.classes),
                                   .scaling = target.scaling});
            }
    }
    return answers;
}

}  // namespace

std::string_view Answer::choose_class(std::span<double> scores) const {
    const bool has_nan = std::ranges::any_of(scores, [](double score) { return std::isnan(score); });
    auto best = static_cast<size_t>(std::ranges::max_element(scores) - scores.begin());
    if (kind == Kind::Logit) {
        if (!is_probability) scores[0] = 1 / (1 + std::exp(-scores[0]));
        best = scores[0] > 0.5 ? 1 : 0;
    } else if (!is_probability) {
        softmax(scores);
    }
    return has_nan ? std::string_view() : classes->at(best);
}

std::vector<Answer> answers_of(const Model& model) {
    std::vector<Answer> answers = table_of(model) ? table_answers(model, *table_of(model)) : numbered_answers(model);
    for (size_t output = 0; output < model.network.output_count(); ++output) {
        const bool is_softmax = ends_in("softmax", model.network, output);
        const bool is_sigmoid = ends_in("sigmoid", model.network, output);
        for (Answer& answer : answers)
            if (answer.output == output)
                answer.is_probability = answer.kind == Answer::Kind::Logit ? is_sigmoid : is_softmax;
    }
    return answers;
}

bool ends_in(std::string_view activation, const Network& network, size_t output) {
    const Graph& graph = network.graph();
    const auto last = std::ranges::find(graph.layers(), graph.outputs().at(output), &LayerDefinition::name);
    if (last == graph.layers().end()) return false;
    if (!last->activation.empty() && last->activation != "identity") return last->activation == activation;
    return last->settings.type() == "activation" && last->settings.to_JSON().at("function") == std::string(activation);
}

const TableEncoding* table_of(const Model& model) {
    return model.preprocessing && model.preprocessing->table ? &*model.preprocessing->table : nullptr;
}

const Vocabulary* predicted_vocabulary(const Model& model) {
    if (!model.preprocessing) return nullptr;
    const std::optional<TextEncoding>& text = model.preprocessing->text;
    return text && text->column.empty() ? &text->vocabulary : nullptr;
}

}  // namespace lamina
