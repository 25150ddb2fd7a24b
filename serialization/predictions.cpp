#include <lamina/framework/core/fail.h>
#include <lamina/framework/core/parallel.h>
#include <lamina/framework/core/workers.h>
#include <lamina/serialization/answers.h>
#include <lamina/serialization/atomic_file.h>
#include <lamina/serialization/npy.h>
#include <lamina/serialization/predictions.h>
#include <lamina/serialization/safetensors.h>

#include <fmt/compile.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>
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
void add_number(std::string& text, double value, bool is_double) {
    std::array<char, 32> digits{};
    char* const end = is_double ? fmt::format_to(digits.data(), FMT_COMPILE("{}"), value)
                                : fmt::format_to(digits.data(), FMT_COMPILE("{}"), static_cast<float>(value));
    text.append(digits.data(), end);
}

/// Those in one output. None unless the model was trained on a table.
std::vector<Answer> table_answers_in(const Model& model, size_t output) {
    std::vector<Answer> answers = table_of(model) ? answers_of(model) : std::vector<Answer>();
    std::erase_if(answers, [&](const Answer& answer) { return answer.output != output; });
    return answers;
}

/// The columns for one sample's outputs: each prediction, and then the probabilities of those that are classes.
class Columns {
public:
    Columns(const Model& model, std::span<const TensorView> outputs) : outputs_(outputs), answers_(answers_of(model)) {
        if (answers_.size() == 1) answers_.front().suffix.clear();
        std::erase_if(answers_, [&](const Answer& answer) { return answer.output >= outputs.size(); });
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

    /// The lines of `count` samples from `first` on, each after its label if `labels` is not null.
    [[nodiscard]] std::string lines(Index first, Index count, const DataSource* labels) const {
        std::vector<std::vector<double>> values;
        for (const TensorView& output : outputs_) values.push_back(output.slice(first, count).to_vector<double>());
        std::vector<std::span<double>> sample(values.size());
        std::string text;
        for (Index row = 0; row < count; ++row) {
            for (size_t i = 0; i < values.size(); ++i) {
                const size_t width = values[i].size() / count;
                sample[i] = std::span(values[i]).subspan(row * width, width);
            }
            if (labels) text += text_cell(labels->label(first + row)) + ',';
            add_cells(text, sample);
            text.back() = '\n';
        }
        return text;
    }

private:
    /// Each with a comma after it.
    void add_cells(std::string& text, std::span<const std::span<double>> sample) const {
        const auto is_double = [&](const Answer& answer) { return outputs_[answer.output].type == DataType::F64; };
        for (const Answer& answer : answers_) {
            const std::span<double> own = answer.part_of(sample[answer.output]);
            // A float would blur values that lie close together and far from 0.
            const bool is_far = std::abs(answer.scaling.mean) > 1000 * answer.scaling.deviation;
            if (answer.kind == Answer::Kind::Value)
                add_number(text, answer.in_units(own[0]), is_double(answer) || is_far);
            else
                text += text_cell(answer.choose_class(own));
            text += ',';
        }
        for (const Answer& answer : answers_) {
            if (answer.kind == Answer::Kind::Value) continue;
            for (const double probability : answer.part_of(sample[answer.output])) {
                add_number(text, probability, is_double(answer));
                text += ',';
            }
        }
    }

    std::span<const TensorView> outputs_;
    std::vector<Answer> answers_;
};

void write_csv(const ByteWriter& file, const Columns& columns, Index samples, const DataSource* source) {
    const DataSource* const labels = source && !source->label_heading().empty() ? source : nullptr;
    const Cells header = columns.header();
    file.write(fmt::format("{}{}\n", labels ? text_cell(labels->label_heading()) + ',' : "", fmt::join(header, ",")));

    constexpr Index cells_in_a_block = 32'768;
    const Index rows = divide_up(cells_in_a_block, std::ssize(header));
    const int threads = default_thread_count();
    std::vector<std::string> blocks(size_t{4} * threads);
    for (Index first = 0; first < samples; first += rows * std::ssize(blocks)) {
        const Index count = std::min(std::ssize(blocks), divide_up(samples - first, rows));
        share_out(count, threads, [&](Index block) {
            const Index start = first + block * rows;
            blocks[block] = columns.lines(start, std::min(rows, samples - start), labels);
        });
        for (const std::string& block : std::span(blocks).first(count)) file.write(block);
    }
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

}  // namespace lamina
