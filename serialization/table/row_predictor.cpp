#include <lamina/framework/core/fail.h>
#include <lamina/framework/core/spelling.h>
#include <lamina/framework/workspace/predictor.h>
#include <lamina/serialization/answers.h>
#include <lamina/serialization/table/cell.h>
#include <lamina/serialization/table/row_encoder.h>
#include <lamina/serialization/table/row_predictor.h>

#include <algorithm>
#include <array>
#include <limits>
#include <map>

namespace lamina {
namespace {

constexpr float missing = std::numeric_limits<float>::quiet_NaN();
constexpr float unset = std::numeric_limits<float>::infinity();

const TableEncoding& encoding_of(const Model& model) {
    if (!table_of(model)) fail("the model was not trained on a table; use a Predictor");
    if (table_of(model)->window > 0)
        fail("the model forecasts from {} rows at a time; give them to open_table", table_of(model)->window);
    return *table_of(model);
}

/// For a table whose columns are the model's inputs. Each column of text has one more category, for all that is unseen.
RowEncoder encoder_for(const TableEncoding& encoding) {
    Table table;
    for (const TableEncoding::Input& input : encoding.inputs) {
        Table::Column column{input.name, input.is_text(), input.scaling.mean, input.categories};
        if (input.is_text()) column.categories.emplace_back(1, '\0');
        table.add_column(std::move(column));
    }
    return RowEncoder::for_inputs(table, encoding, nullptr);
}

/// One past the last if there is none.
size_t category_of(std::string_view text, const Names& categories) {
    auto found = std::ranges::find(categories, text);
    if (found == categories.end())
        found = std::ranges::find(categories, loose_spelling(with_plain_spaces(text), '.'),
                                  [](const std::string& category) { return loose_spelling(category, '.'); });
    return static_cast<size_t>(found - categories.begin());
}

}  // namespace

struct RowPredictor::State {
    explicit State(const Model& model)
        : encoding(encoding_of(model)), predictor(model.network), answers(answers_of(model)) {
        for (const TableEncoding::Input& input : encoding.inputs) columns.emplace(input.name, columns.size());
        for (size_t i = 0; i < model.network.output_count(); ++i)
            outputs.push_back(results.emplace_back(Tensor::zeros(model.network.output_shape(i), DataType::F64)));
        for (const Answer& answer : answers)
            predictions.push_back({.target = answer.suffix.substr(1), .classes = *answer.classes});
        both_sides.resize(answers.size());
    }

    [[nodiscard]] size_t position_of(std::string_view column) const {
        if (const auto found = columns.find(column); found != columns.end()) return found->second;
        Names names;
        for (const auto& [name, position] : columns) names.emplace_back(name);
        fail("{}", unknown_name_message("input column", column, names));
    }

    const TableEncoding& encoding;
    Predictor predictor;
    std::vector<Answer> answers;
    RowEncoder encoder = encoder_for(encoding);
    std::map<std::string_view, size_t> columns;
    std::vector<float> cells = std::vector(encoding.inputs.size(), unset);
    Tensor row = Tensor::zeros({1, encoder.width()});
    std::vector<Tensor> results;
    std::vector<TensorView> outputs;
    std::vector<std::array<double, 2>> both_sides;  // Of each logit.
    std::vector<Prediction> predictions;
};

RowPredictor::RowPredictor(const Model& model) : state_(std::make_unique<State>(model)) {}

RowPredictor::~RowPredictor() = default;

bool RowPredictor::set(std::string_view column, double number) {
    const size_t position = state_->position_of(column);
    const TableEncoding::Input& input = state_->encoding.inputs[position];
    if (input.is_text()) return set(column, std::isnan(number) ? std::string() : fmt::format("{}", number));
    if (std::abs(number - input.scaling.mean) > std::numeric_limits<float>::max())
        fail("the column {} takes finite fp32 numbers, not {}", shown(column), number);
    state_->cells[position] = static_cast<float>(number - input.scaling.mean);
    return true;
}

bool RowPredictor::set(std::string_view column, std::string_view text) {
    const size_t position = state_->position_of(column);
    const TableEncoding::Input& input = state_->encoding.inputs[position];
    if (input.is_text()) {
        const bool is_missing = is_missing_text(text);
        const size_t category = category_of(is_missing ? "" : text, input.categories);
        state_->cells[position] = static_cast<float>(category);
        return is_missing || category < input.categories.size();
    }
    const std::optional<double> number = is_missing_number(text) ? missing : number_in(text, '.');
    if (!number) fail("the column {} takes numbers, not {}", shown(column), shown(text));
    return set(column, *number);
}

std::span<const RowPredictor::Prediction> RowPredictor::predict() {
    State& state = *state_;
    if (const auto cell = std::ranges::find(state.cells, unset); cell != state.cells.end())
        fail("the column {} has not been set; if its value is missing, set it to \"\"",
             shown(state.encoding.inputs[cell - state.cells.begin()].name));
    state.encoder.encode(state.cells.data(), state.row.values<float>().data());
    state.predictor.predict({&static_cast<const TensorView&>(state.row), 1}, state.outputs);

    for (size_t i = 0; i < state.answers.size(); ++i) {
        const Answer& answer = state.answers[i];
        const std::span<double> own = answer.part_of(state.outputs[answer.output].values<double>());
        Prediction& prediction = state.predictions[i];
        if (answer.kind == Answer::Kind::Value) {
            prediction.value = answer.in_units(own[0]);
            continue;
        }
        prediction.label = answer.choose_class(own);
        state.both_sides[i] = {1 - own[0], own[0]};
        prediction.probabilities = answer.kind == Answer::Kind::Logit ? std::span<double>(state.both_sides[i]) : own;
        prediction.value = std::ranges::max(prediction.probabilities);
    }
    return state.predictions;
}

}  // namespace lamina
