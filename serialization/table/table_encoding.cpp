#include <lamina/framework/core/fail.h>
#include <lamina/serialization/table/table_encoding.h>
#include <lamina/serialization/table/table_options.h>

#include <nlohmann/json.hpp>

#include <algorithm>
#include <numeric>

namespace lamina {
namespace {

void list_fields(Fields& fields, TableEncoding::Scaling& scaling) {
    fields.required("mean", scaling.mean);
    fields.required("deviation", scaling.deviation, non_negative);
}

void list_fields(Fields& fields, TableEncoding::Input& input) {
    fields.required("name", input.name);
    fields.optional("categories", input.categories);
    if (input.is_text()) {
        fields.required("shares", input.shares, fraction);
        if (input.shares.size() != input.categories.size())
            fail("{}: expected one for each category", fields.path_of("shares"));
    } else {
        list_fields(fields, input.scaling);
        fields.optional("flags_missing", input.flags_missing);
        if (input.missing != 0 || fields.child("missing")) fields.optional("missing", input.missing);
    }
}

void list_fields(Fields& fields, TableEncoding::Target& target) {
    fields.required("name", target.name);
    fields.optional("classes", target.classes);
    if (target.classes.empty())
        list_fields(fields, target.scaling);
    else
        fields.optional("is_logit", target.is_logit);
    if (target.is_logit && target.classes.size() != 2) fail("{}: expected two", fields.path_of("classes"));
}

void list_fields(Fields& fields, TableEncoding& encoding) {
    fields.optional("outputs", encoding.outputs);
    fields.optional("window", encoding.window, TableOptions::row_counts);
    fields.optional("horizon", encoding.horizon, {.low = 1, .high = TableOptions::row_counts.high});
    fields.optional("decimal", encoding.decimal);
    fields.optional("dates", encoding.dates);
}

template <class Column>
std::vector<Column> read_columns(Fields& parent, const char* key) {
    const Json* const list = parent.child(key);
    if (!list || !list->is_array() || list->empty()) fail("{}: expected a list of columns", parent.path_of(key));
    std::vector<Column> columns;
    for (const Json& entry : *list) {
        Fields fields = Fields::reading(entry, fmt::format("{}[{}]", parent.path_of(key), columns.size()));
        list_fields(fields, columns.emplace_back());
        fields.finish();
    }
    return columns;
}

template <class Column>
Json written_columns(std::vector<Column> columns) {
    Json list = Json::array();
    for (Column& column : columns) {
        Fields fields = Fields::writing(list.emplace_back(Json::object()));
        list_fields(fields, column);
    }
    return list;
}

void check(const TableEncoding& encoding) {
    const auto& targets = encoding.targets;
    const auto has_classes = [](const TableEncoding::Target& target) { return !target.classes.empty(); };
    if (!encoding.outputs.empty() && encoding.outputs.size() != targets.size())
        fail("table.outputs: expected one for each target");
    if (encoding.outputs.empty() && targets.size() > 1 &&
        std::ranges::any_of(targets, &TableEncoding::Target::has_scores))
        fail("table.outputs: a target with classes needs its own");
    if (encoding.horizon > 1 && (encoding.window == 0 || std::ranges::any_of(targets, has_classes)))
        fail("table.horizon: only a window of numbers may have one");
    if (!encoding.decimal.empty() && encoding.decimal != "." && encoding.decimal != ",")
        fail(R"(table.decimal: expected "." or ",")");
}

}  // namespace

Index TableEncoding::row_width() const {
    return std::transform_reduce(inputs.begin(), inputs.end(), Index{0}, std::plus(), std::mem_fn(&Input::width));
}

Shape TableEncoding::input_shape() const { return window == 0 ? Shape{row_width()} : Shape{window, row_width()}; }

std::vector<size_t> TableEncoding::targets_in(size_t output) const {
    if (!outputs.empty()) return {output};
    std::vector<size_t> all(targets.size());
    std::iota(all.begin(), all.end(), 0);
    return all;
}

Index TableEncoding::output_width(size_t output) const {
    const std::vector<size_t> held = targets_in(output);
    const Target& first = targets.at(held.front());
    return first.has_scores() ? std::ssize(first.classes) : horizon * std::ssize(held);
}

TableEncoding TableEncoding::from_JSON(const Json& json) {
    Fields fields = Fields::reading(json, "table");
    TableEncoding encoding{.inputs = read_columns<Input>(fields, "inputs"),
                           .targets = read_columns<Target>(fields, "targets")};
    list_fields(fields, encoding);
    fields.finish();
    check(encoding);
    return encoding;
}

Json TableEncoding::to_JSON() const {
    Json json{{"inputs", written_columns(inputs)}, {"targets", written_columns(targets)}};
    Fields fields = Fields::writing(json, "table");
    TableEncoding written = *this;
    list_fields(fields, written);
    return json;
}

}  // namespace lamina
