#include <lamina/framework/core/fail.h>
#include <lamina/serialization/json_text.h>
#include <lamina/serialization/table/cell.h>
#include <lamina/serialization/table/column_checks.h>

#include <algorithm>
#include <cmath>
#include <set>

namespace lamina {
namespace {

/// Fewer rows say too little about a column.
constexpr Index few_rows = 20;

constexpr std::string_view date_pattern = "0000-00-00";

bool starts_with_date(std::string_view text) {
    const auto shape_of = [](char letter) { return letter >= '0' && letter <= '9' ? '0' : letter; };
    return std::ranges::equal(text.substr(0, date_pattern.size()), date_pattern, {}, shape_of);
}

bool holds_dates(const Table::Column& column) {
    return !column.categories.empty() && std::ranges::all_of(column.categories, starts_with_date);
}

bool is_named_like_id(const std::string& name) {
    const std::string lower = loose_spelling(name, '.');
    const std::string last_word = lower.substr(lower.find_last_of(" _-.") + 1);
    const bool has_suffix = name.ends_with("Id") || (name.ends_with("ID") && name.find_first_of("aeiou") < name.size());
    return last_word == "id" || has_suffix || lower == "index" || lower == "no" || lower == "#" ||
           lower == "unnamed: 0";  // As pandas names an index that it has read back.
}

[[noreturn]] void fail_on_encoding(Index line) {
    fail("line {}: the text is not in UTF-8; save the table as CSV UTF-8", line);
}

}  // namespace

bool is_empty(const Table& table, size_t column) {
    for (Index row = 0; row < table.rows(); ++row)
        if (!std::isnan(table.row(row)[column])) return false;
    return true;
}

bool counts_rows(const Table& table, size_t column) {
    for (Index row = 1; row < table.rows(); ++row)
        if (table.row(row)[column] != table.row(row - 1)[column] + 1) return false;
    return table.rows() > few_rows;
}

bool identifies_rows(const Table& table, size_t column) {
    if (table.rows() <= few_rows || !is_named_like_id(table.columns[column].name)) return false;
    std::vector<float> numbers;
    for (Index row = 0; row < table.rows(); ++row)
        if (!std::isnan(table.row(row)[column])) numbers.push_back(table.row(row)[column]);
    std::ranges::sort(numbers);
    const auto is_whole = [](float number) { return number == std::trunc(number); };
    return std::ranges::all_of(numbers, is_whole) && std::ranges::adjacent_find(numbers) == numbers.end();
}

bool names_rows(const Table& table, size_t column) {
    return std::ssize(table.columns[column].categories) > std::max(table.rows() / 2, few_rows);
}

bool numbers_classes(const Table& table, size_t column) {
    constexpr size_t most_classes = 10;
    std::set<float> values;
    for (Index row = 0; row < table.rows(); ++row) {
        const float cell = table.row(row)[column];
        if (std::isnan(cell)) continue;
        values.insert(cell);
        if (cell != std::trunc(cell) || values.size() > most_classes) return false;
    }
    return table.rows() >= 2 * std::ssize(values);
}

void check_time_order(const Table& table) {
    const auto dates = std::ranges::find_if(table.columns, holds_dates);
    if (dates == table.columns.end()) return;
    std::string_view last_day;  // Clocks may go back within a day.
    for (Index row = 0; row < table.rows(); ++row) {
        const size_t category = dates->category_of(table.row(row)[dates - table.columns.begin()]);
        if (category == dates->categories.size()) continue;
        const std::string_view day = std::string_view(dates->categories[category]).substr(0, date_pattern.size());
        if (day < last_day)
            fail("line {}: {} in the column {} comes after {}; sort the rows from oldest to newest, or --ignore it",
                 table.line(row), day, shown(dates->name), last_day);
        last_day = day;
    }
}

void check_encoding(const CsvHeader& header) {
    if (!std::ranges::all_of(header.names, is_utf8)) fail_on_encoding(header.line);
}

void check_encoding(const Table& table, size_t column) {
    const Table::Column& checked = table.columns[column];
    const auto invalid = std::ranges::find_if_not(checked.categories, is_utf8);
    for (Index row = 0; invalid != checked.categories.end() && row < table.rows(); ++row)
        if (checked.category_of(table.row(row)[column]) == static_cast<size_t>(invalid - checked.categories.begin()))
            fail_on_encoding(table.line(row));
}

}  // namespace lamina
