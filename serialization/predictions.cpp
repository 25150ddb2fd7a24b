#include <lamina/framework/core/fail.h>
#include <lamina/framework/training/criterion.h>
#include <lamina/serialization/atomic_file.h>
#include <lamina/serialization/npy.h>
#include <lamina/serialization/predictions.h>
#include <lamina/serialization/safetensors.h>

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>
#include <memory>
#include <span>

namespace lamina {
namespace {

using Cells = std::vector<std::string>;

/// A spreadsheet runs a cell that starts like a formula, quoted or not. A signed number, such as the class -1, is none.
bool looks_like_formula(std::string_view text) {
    const size_t start = text.find_first_not_of(" \"");
    if (start == std::string_view::npos) return false;
    const bool is_digits_after = text.find_first_not_of("0123456789.", start + 1) == std::string_view::npos;
    return text[start] == '=' || text[start] == '@' || ((text[start] == '+' || text[start] == '-') && !is_digits_after);
}

/// A spreadsheet that expects semicolons or tabs starts a cell after each, even within our quotes.
std::string without_formulas(std::string_view text) {
    std::string safe = text.starts_with('\t') || text.starts_with('\r') ? "'" : "";  // Some skip those.
    while (!text.empty()) {
        const std::string_view piece = text.substr(0, text.find_first_of(";\t\r\n"));
        if (looks_like_formula(piece)) safe += '\'';
        const size_t length = std::min(piece.size() + 1, text.size());
        safe += text.substr(0, length);
        text.remove_prefix(length);
    }
    return safe;
}

std::string text_cell(std::string_view words) {
    std::string text = without_formulas(words);
    if (text.find_first_of(",;\"\t\r\n") == std::string::npos) return text;
    std::string quoted = "\"";
    for (const char letter : text) quoted.append(letter == '"' ? 2 : 1, letter);
    return quoted + '"';
}

/// The shortest digits that read back to the same value, with a point under any locale.
std::string number_cell(double value, bool is_double) {
    return is_double ? fmt::format("{}", value) : fmt::format("{}", static_cast<float>(value));
}

void softmax(std::span<double> scores) {
    const double largest = std::ranges::max(scores);
    double sum = 0;
    for (double& score : scores) {
        score = std::exp(score - largest);
        sum += score;
    }
    for (double& score : scores) score /= sum;
}

/// One thing that a model says of each sample.
struct Answer {
    enum class Kind : std::uint8_t { Value, Scores, Logit };

    Kind kind = Kind::Value;
    std::string suffix{};  ///< Of its headings.
    size_t output = 0;
    size_t offset = 0;
    std::shared_ptr<const Cells> classes{};
    TableEncoding::Scaling scaling{};

    [[nodiscard]] double in_units(double value) const { return scaling.mean + scaling.deviation * value; }
};

const TableEncoding* table_of(const Model& model) {
    return model.preprocessing && model.preprocessing->table ? &*model.preprocessing->table : nullptr;
}

/// What the loss of the first output takes as targets.
Loss::Target target_of(const Model& model) {
    if (!model.training) return Loss::Target::Values;
    const Criterion criterion(model.training->loss, model.network);
    return criterion.loss_of(0) ? criterion.loss_of(0)->target() : Loss::Target::Values;
}

/// The class names, which are numbers unless the model has its own. None if it predicts values.
Cells classes_of(const Model& model) {
    const bool classifies = ends_in("softmax", model.network) || target_of(model) == Loss::Target::Classes;
    Cells classes = model.classes;
    while (classifies && std::ssize(classes) < model.network.output_shape().back())
        classes.push_back(std::to_string(classes.size()));
    return classes;
}

/// One for each value, or each row of scores, in the first output.
std::vector<Answer> numbered_answers(const Model& model) {
    const Shape shape = model.network.output_shape();
    const bool names_choice = shape.back() == 1 && model.classes.size() == 2;
    const bool is_binary = names_choice || target_of(model) == Loss::Target::Probabilities;
    const auto classes =
        std::make_shared<const Cells>(is_binary && !names_choice ? Cells{"0", "1"} : classes_of(model));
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
                                   .classes = std::make_shared<const Cells>(target.classes),
                                   .scaling = target.scaling});
            }
    }
    return answers;
}

/// Those in one output. None unless the model was trained on a table.
std::vector<Answer> table_answers_in(const Model& model, size_t output) {
    std::vector<Answer> answers = table_of(model) ? table_answers(model, *table_of(model)) : std::vector<Answer>();
    std::erase_if(answers, [&](const Answer& answer) { return answer.output != output; });
    return answers;
}

/// The columns for one sample's outputs: each prediction, and then the probabilities of those that are classes.
class Columns {
public:
    Columns(const Model& model, std::span<const TensorView> outputs)
        : outputs_(outputs),
          answers_(table_of(model) ? table_answers(model, *table_of(model)) : numbered_answers(model)) {
        if (answers_.size() == 1) answers_.front().suffix.clear();
        std::erase_if(answers_, [&](const Answer& answer) { return answer.output >= outputs.size(); });
        for (size_t output = 0; output < outputs.size(); ++output)
            endings_.push_back({ends_in("softmax", model.network, output), ends_in("sigmoid", model.network, output)});
    }

    [[nodiscard]] Cells header() const {
        Cells cells;
        for (const Answer& answer : answers_) cells.push_back(text_cell("prediction" + answer.suffix));
        for (const Answer& answer : answers_) {
            if (answer.kind == Answer::Kind::Logit) cells.push_back(text_cell("probability" + answer.suffix));
            if (answer.kind != Answer::Kind::Scores) continue;
            for (const std::string& name : *answer.classes)
                cells.push_back(text_cell("probability" + answer.suffix + '_' + name));
        }
        return cells;
    }

    [[nodiscard]] Cells row(Index sample) const {
        std::vector<std::vector<double>> values;
        for (const TensorView& output : outputs_) values.push_back(output.slice(sample, 1).to_vector<double>());
        Cells cells;
        Cells probabilities;
        for (const Answer& answer : answers_) {
            const std::span<double> own =
                std::span(values[answer.output])
                    .subspan(answer.offset, answer.kind == Answer::Kind::Scores ? answer.classes->size() : 1);
            const bool is_double = outputs_[answer.output].type == DataType::F64;
            if (answer.kind == Answer::Kind::Value) {
                // A float would blur values that lie close together and far from 0.
                const bool is_far = std::abs(answer.scaling.mean) > 1000 * answer.scaling.deviation;
                cells.push_back(number_cell(answer.in_units(own[0]), is_double || is_far));
                continue;
            }
            cells.push_back(choose_class(answer, own));
            for (const double probability : own) probabilities.push_back(number_cell(probability, is_double));
        }
        std::ranges::move(probabilities, std::back_inserter(cells));
        return cells;
    }

private:
    struct Ending {
        bool is_softmax;
        bool is_sigmoid;
    };

    /// Also turns the scores into probabilities: for a logit, that of the second class.
    [[nodiscard]] std::string choose_class(const Answer& answer, std::span<double> scores) const {
        const bool has_nan = std::ranges::any_of(scores, [](double score) { return std::isnan(score); });
        auto best = static_cast<size_t>(std::ranges::max_element(scores) - scores.begin());
        if (answer.kind == Answer::Kind::Logit) {
            if (!endings_[answer.output].is_sigmoid) scores[0] = 1 / (1 + std::exp(-scores[0]));
            best = scores[0] > 0.5 ? 1 : 0;
        } else if (!endings_[answer.output].is_softmax) {
            softmax(scores);
        }
        return has_nan ? "" : text_cell(answer.classes->at(best));
    }

    std::span<const TensorView> outputs_;
    std::vector<Answer> answers_;
    std::vector<Ending> endings_;
};

void write_csv(const ByteWriter& file, const Columns& columns, Index samples, const DataSource* source) {
    constexpr size_t buffer_bytes = 65'536;
    const bool is_labelled = source && !source->label_heading().empty();
    std::string lines = is_labelled ? text_cell(source->label_heading()) + ',' : "";
    lines += fmt::format("{}\n", fmt::join(columns.header(), ","));
    for (Index sample = 0; sample < samples; ++sample) {
        if (is_labelled) lines += text_cell(source->label(sample)) + ',';
        lines += fmt::format("{}\n", fmt::join(columns.row(sample), ","));
        if (lines.size() >= buffer_bytes) file.write(std::exchange(lines, {}));
    }
    file.write(lines);
}

void check_extension(const Path& path) {
    const std::string extension = extension_of(path);
    if (extension != ".npy" && extension != ".csv" && extension != ".safetensors" && !is_stream(path))
        fail("{}: predictions go to a .safetensors, a .npy or a .csv file; use one of those extensions", path.string());
}

/// The network's first outputs, or all.
void write_outputs(const Path& path, const Model& model, std::span<const TensorView> outputs,
                   const DataSource* source) {
    check_extension(path);
    if (outputs.empty() || outputs.size() > model.network.output_count())
        fail("{}: these {} tensors are not this model's outputs", path.string(), outputs.size());
    if (extension_of(path) == ".npy") {
        write_npy(path, outputs.front());
        return;
    }
    const Index samples = outputs.front().shape[0];
    NamedTensors named;
    for (const TensorView& values : outputs) {
        if (values.shape != model.network.output_shape(named.size()).batched(samples))
            fail("{}: values of shape {} are not this model's outputs", path.string(), to_string(values.shape));
        named.push_back({model.network.graph().outputs()[named.size()], Tensor(values, nullptr)});
    }
    if (extension_of(path) == ".safetensors")
        write_safetensors(path, {.tensors = named});
    else
        write_atomically(path,
                         [&](const ByteWriter& file) { write_csv(file, Columns(model, outputs), samples, source); });
}

}  // namespace

void write_predictions(const Path& path, const Model& model, const TensorView& outputs, const DataSource* source) {
    write_outputs(path, model, {&outputs, 1}, source);
}

void write_predictions(const Path& path, const Model& model, const NamedTensors& outputs, const DataSource* source) {
    std::vector<TensorView> views;
    for (const NamedTensor& output : outputs) views.push_back(output.tensor);
    write_outputs(path, model, views, source);
}

bool holds_every_output(const Path& path, const Model& model) {
    return extension_of(path) == ".safetensors" ||
           (extension_of(path) != ".npy" && table_of(model) && !table_of(model)->outputs.empty());
}

Tensor in_target_units(const Model& model, const Tensor& values, size_t output) {
    const std::vector<Answer> answers = table_answers_in(model, output);
    if (answers.empty() || answers.front().kind != Answer::Kind::Value) return values;
    Tensor converted = Tensor::copy_of(values, DataType::F64);
    size_t position = 0;
    for (double& value : converted.values<double>()) value = answers[position++ % answers.size()].in_units(value);
    return converted;
}

std::vector<std::string> target_names(const Model& model, size_t output) {
    std::vector<std::string> names;
    for (const Answer& answer : table_answers_in(model, output)) names.push_back(answer.suffix.substr(1));
    return names;
}

void check_predictions_path(const Path& path) {
    check_writable(path);
    check_extension(path);
}

bool ends_in(std::string_view activation, const Network& network, size_t output) {
    const Graph& graph = network.graph();
    const auto last = std::ranges::find(graph.layers(), graph.outputs().at(output), &LayerDefinition::name);
    if (last == graph.layers().end()) return false;
    if (!last->activation.empty() && last->activation != "identity") return last->activation == activation;
    return last->settings.type() == "activation" && last->settings.to_JSON().at("function") == std::string(activation);
}

}  // namespace lamina
