#include <lamina/framework/core/fail.h>
#include <lamina/serialization/table/cell.h>
#include <lamina/serialization/table/row_encoder.h>
#include <lamina/serialization/table/table_fit.h>

#include <algorithm>
#include <cmath>
#include <unordered_map>

namespace lamina {
namespace {

size_t column_of(const Table& table, const std::string& name, bool is_text) {
    const size_t column = table.position_of(name);
    if (table.columns[column].is_text != is_text)
        fail("the column {} was read as another type; open the data for this model", shown(name));
    return column;
}

}  // namespace

void RowEncoder::add_number(const Table& table, const std::string& name, const TableEncoding::Scaling& scaling) {
    const size_t column = column_of(table, name, false);
    numbers_.push_back({.column = column,
                        .place = width_++,
                        .mean = scaling.mean - table.columns[column].origin,
                        .factor = scaling.deviation == 0 ? 0 : 1 / scaling.deviation});
}

RowEncoder::Text& RowEncoder::add_text(const Table& table, const std::string& name, const Names& categories) {
    std::unordered_map<std::string, Index> exact;
    std::unordered_map<std::string, Index> loose;
    for (Index category = 0; category < std::ssize(categories); ++category) {
        exact.emplace(categories[category], category);
        loose.emplace(loose_spelling(categories[category], '.'), category);
    }
    const auto match = [&](const std::string& text) {
        if (const auto found = exact.find(text); found != exact.end()) return found->second;
        const auto found = loose.find(loose_spelling(text, table.decimal == 0 ? '.' : table.decimal));
        return found == loose.end() ? unseen : found->second;
    };

    Text& text = texts_.emplace_back(Text{.column = column_of(table, name, true), .place = width_, .matches = {}});
    std::ranges::transform(table.columns[text.column].categories, std::back_inserter(text.matches), match);
    text.matches.push_back(match(""));
    return text;
}

std::string RowEncoder::first_unseen(const Table& table, const Text& text) {
    const Table::Column& column = table.columns[text.column];
    const auto category = static_cast<size_t>(std::ranges::find(text.matches, unseen) - text.matches.begin());
    for (Index row = 0; category < column.categories.size() && row < table.rows(); ++row)
        if (column.category_of(table.row(row)[text.column]) == category)
            return fmt::format("line {}: {} in the column {}", table.line(row), shown(column.categories[category]),
                               shown(column.name));
    return {};
}

RowEncoder RowEncoder::for_inputs(const Table& table, const TableEncoding& encoding, const Warn& warn) {
    RowEncoder encoder;
    for (const TableEncoding::Input& input : encoding.inputs) {
        if (!input.is_text()) {
            encoder.add_number(table, input.name, input.scaling);
            encoder.numbers_.back().missing = static_cast<float>(input.missing);
            if (input.flags_missing) encoder.flags_.push_back({encoder.numbers_.back().column, encoder.width_++});
            continue;
        }
        Text& text = encoder.add_text(table, input.name, input.categories);
        text.shares.assign(input.shares.begin(), input.shares.end());
        encoder.width_ += input.width();
        if (!warn || input.categories.size() >= most_encoded_categories) continue;
        if (const std::string place = first_unseen(table, text); !place.empty())
            warn(place + " was not seen in training; such text counts as a blend of the known categories");
    }
    return encoder;
}

RowEncoder RowEncoder::for_targets(const Table& table, const TableEncoding& encoding, size_t output) {
    RowEncoder encoder;
    for (const size_t position : encoding.targets_in(output)) {
        const TableEncoding::Target& target = encoding.targets[position];
        if (target.classes.empty()) {
            encoder.add_number(table, target.name, target.scaling);
            continue;
        }
        const Text& text = encoder.add_text(table, target.name, target.classes);
        ++encoder.width_;
        if (const std::string place = first_unseen(table, text); !place.empty())
            fail("{} is not one of the model's {} classes, such as {}; correct or remove the row", place,
                 target.classes.size(), shown(target.classes.front()));
    }
    return encoder;
}

void RowEncoder::encode(const float* cells, float* values) const {
    for (const Number& number : numbers_) {
        const float cell = cells[number.column];
        values[number.place] =
            std::isnan(cell) ? number.missing : static_cast<float>((cell - number.mean) * number.factor);
    }
    for (const Flag& flag : flags_) values[flag.place] = std::isnan(cells[flag.column]) ? 1 : 0;
    for (const Text& text : texts_) {
        const float cell = cells[text.column];
        const Index match = std::isnan(cell) ? text.matches.back() : text.matches[static_cast<size_t>(cell)];
        if (text.shares.empty()) {
            values[text.place] = static_cast<float>(match);
        } else if (match == unseen) {
            std::ranges::copy(text.shares, values + text.place);
        } else {
            std::fill_n(values + text.place, text.shares.size(), 0.0f);
            values[text.place + match] = 1;
        }
    }
}

}  // namespace lamina
