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
#include <span>

namespace lamina {
namespace {

using Cells = std::vector<std::string>;

/// A spreadsheet runs a cell that starts like a formula, quoted or not. A signed number, such as the class -1, is none.
bool looks_like_formula(std::string_view text) {
    const size_t start = text.find_first_not_of(" \t\r\n");
    if (start == std::string_view::npos) return false;
    const bool is_digits_after = text.find_first_not_of("0123456789.", start + 1) == std::string_view::npos;
    return text[start] == '=' || text[start] == '@' || ((text[start] == '+' || text[start] == '-') && !is_digits_after);
}

std::string text_cell(std::string text) {
    if (looks_like_formula(text)) text.insert(text.begin(), '\'');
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

/// What the loss of the first output takes as targets.
Loss::Target target_of(const Model& model) {
    if (!model.training) return Loss::Target::Values;
    const Criterion criterion(model.training->loss, model.network);
    return criterion.loss_of(0) ? criterion.loss_of(0)->target() : Loss::Target::Values;
}

/// Whether each value of the output is a choice between two classes.
bool is_binary(const Model& model) {
    return target_of(model) == Loss::Target::Probabilities ||
           (model.classes.size() == 2 && model.network.output_shape().back() == 1);
}

/// The class names, which are numbers unless the model has its own. None if it predicts values.
Cells classes_of(const Model& model) {
    const bool classifies = ends_in("softmax", model.network) || target_of(model) == Loss::Target::Classes;
    Cells classes = model.classes;
    while (classifies && std::ssize(classes) < model.network.output_shape().back())
        classes.push_back(std::to_string(classes.size()));
    return classes;
}

/// The columns for one sample's outputs: a prediction for each value or each row of scores, then the probabilities.
class Columns {
public:
    Columns(const Model& model, const TensorView& outputs)
        : classes_(classes_of(model)),
          needs_softmax_(!ends_in("softmax", model.network)),
          is_double_(outputs.type == DataType::F64),
          predictions_(static_cast<size_t>(outputs.shape.without_first().size()) /
                       std::max<size_t>(classes_.size(), 1)) {}

    [[nodiscard]] Cells header() const {
        Cells cells;
        for (size_t position = 0; position < predictions_; ++position)
            cells.push_back(numbered("prediction", position));
        for (size_t position = 0; position < predictions_; ++position)
            for (const std::string& name : classes_)
                cells.push_back(text_cell(numbered("probability", position) + '_' + name));
        return cells;
    }

    [[nodiscard]] Cells row(std::vector<double> values) const {
        Cells cells;
        for (size_t position = 0; position < predictions_ && !classes_.empty(); ++position) {
            const auto scores = std::span(values).subspan(position * classes_.size(), classes_.size());
            cells.push_back(best_class(scores));
            if (needs_softmax_) softmax(scores);
        }
        for (const double value : values) cells.push_back(number_cell(value, is_double_));
        return cells;
    }

private:
    [[nodiscard]] std::string numbered(const std::string& name, size_t position) const {
        return predictions_ == 1 ? name : fmt::format("{}_{}", name, position);
    }

    [[nodiscard]] std::string best_class(std::span<const double> scores) const {
        if (std::ranges::any_of(scores, [](double score) { return std::isnan(score); })) return {};
        return text_cell(classes_[static_cast<size_t>(std::ranges::max_element(scores) - scores.begin())]);
    }

    Cells classes_;
    bool needs_softmax_;
    bool is_double_;
    size_t predictions_;
};

/// The columns for outputs that each choose between two classes: the choices, then the second class's probabilities.
class BinaryColumns {
public:
    BinaryColumns(const Model& model, const TensorView& outputs)
        : classes_(outputs.columns() == 1 && model.classes.size() == 2 ? model.classes : Cells{"0", "1"}),
          needs_sigmoid_(!ends_in("sigmoid", model.network)),
          is_double_(outputs.type == DataType::F64) {
        const Index count = outputs.shape.without_first().size();
        const bool are_named = count == outputs.columns() && count == std::ssize(model.classes);
        for (Index i = 0; i < count; ++i)
            suffixes_.push_back(count == 1 ? "" : '_' + (are_named ? model.classes[i] : std::to_string(i)));
    }

    [[nodiscard]] Cells header() const {
        Cells cells;
        for (const char* name : {"prediction", "probability"})
            for (const std::string& suffix : suffixes_) cells.push_back(text_cell(name + suffix));
        return cells;
    }

    [[nodiscard]] Cells row(std::vector<double> values) const {
        Cells cells;
        for (double& value : values) {
            if (needs_sigmoid_) value = 1 / (1 + std::exp(-value));
            cells.push_back(std::isnan(value) ? "" : text_cell(classes_[value > 0.5 ? 1 : 0]));
        }
        for (const double value : values) cells.push_back(number_cell(value, is_double_));
        return cells;
    }

private:
    Cells classes_;
    Cells suffixes_;
    bool needs_sigmoid_;
    bool is_double_;
};

template <class Table>
void write_csv(const ByteWriter& file, const Table& columns, const TensorView& outputs, const DataSource* source) {
    constexpr size_t buffer_bytes = 65'536;
    const bool is_labelled = source && !source->label_heading().empty();
    std::string lines = is_labelled ? text_cell(source->label_heading()) + ',' : "";
    lines += fmt::format("{}\n", fmt::join(columns.header(), ","));
    for (Index sample = 0; sample < outputs.shape[0]; ++sample) {
        if (is_labelled) lines += text_cell(source->label(sample)) + ',';
        lines += fmt::format("{}\n", fmt::join(columns.row(outputs.slice(sample, 1).to_vector<double>()), ","));
        if (lines.size() >= buffer_bytes) file.write(std::exchange(lines, {}));
    }
    file.write(lines);
}

void check_extension(const Path& path) {
    if (extension_of(path) != ".npy" && extension_of(path) != ".csv" && !holds_every_output(path) && !is_stream(path))
        fail("{}: predictions go to a .safetensors, a .npy or a .csv file; use one of those extensions", path.string());
}

}  // namespace

void write_predictions(const Path& path, const Model& model, const TensorView& outputs, const DataSource* source) {
    check_extension(path);
    if (extension_of(path) == ".npy") {
        write_npy(path, outputs);
        return;
    }
    if (outputs.shape != model.network.output_shape().batched(outputs.shape[0]))
        fail("{}: values of shape {} are not this model's outputs", path.string(), to_string(outputs.shape));
    if (holds_every_output(path)) {
        const Tensor borrowed(outputs, nullptr);
        write_safetensors(path, {.tensors = {{model.network.graph().outputs().front(), borrowed}}});
        return;
    }
    write_atomically(path, [&](const ByteWriter& file) {
        if (is_binary(model))
            write_csv(file, BinaryColumns(model, outputs), outputs, source);
        else
            write_csv(file, Columns(model, outputs), outputs, source);
    });
}

Tensor in_target_units(const Model& /*model*/, const Tensor& values) { return values; }

std::vector<std::string> target_names(const Model& /*model*/) { return {}; }

bool holds_every_output(const Path& path) { return extension_of(path) == ".safetensors"; }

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
