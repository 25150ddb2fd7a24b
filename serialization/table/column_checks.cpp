#include <lamina/framework/core/fail.h>
#include <lamina/serialization/json_text.h>
#include <lamina/serialization/table/cell.h>
#include <lamina/serialization/table/column_checks.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <optional>
#include <set>
#include <utility>

namespace lamina {
namespace {

/// Fewer rows say too little about a column.
constexpr Index few_rows = 20;

/// The year, and then the other two numbers as they are written.
using Date = std::array<int, 3>;

std::optional<Date> date_in(std::string_view text) {
    Date date{};
    for (size_t part = 0; part < date.size(); ++part) {
        if (part > 0 && text.find_first_of("-/.") != 0) return std::nullopt;
        const auto [end, error] = std::from_chars(text.data() + (part > 0 ? 1 : 0), text.end(), date.at(part));
        if (error != std::errc{} || date.at(part) < 1) return std::nullopt;
        text = {end, text.end()};
    }
    if (date[2] > 31) std::ranges::rotate(date, date.begin() + 2);
    return date[0] > 999 && date[1] <= 31 && date[2] <= 31 ? std::optional(date) : std::nullopt;
}

/// The first row that is of an earlier day than the one before it, or one past the last. Clocks may go back in a day.
Index first_step_back(const Table& table, size_t column, bool has_day_first) {
    const Table::Column& dates = table.columns[column];
    Date last{};
    for (Index row = 0; row < table.rows(); ++row) {
        const size_t category = dates.category_of(table.row(row)[column]);
        if (category == dates.categories.size()) continue;
        Date date = date_in(dates.categories[category]).value_or(last);
        if (has_day_first) std::swap(date[1], date[2]);
        if (date < std::exchange(last, date)) return row;
    }
    return table.rows();
}

bool ends_in_total(const Table& table, size_t column) {
    constexpr double least_parts = 3;  // So that a series that doubles is none.
    const auto value_in = [&](Index row) { return table.columns[column].origin + table.row(row)[column]; };
    const double total = value_in(table.rows() - 1);
    if (table.columns[column].is_text || !std::isnormal(total) || table.rows() <= few_rows) return false;
    double sum = 0;
    for (Index row = 0; row + 1 < table.rows(); ++row) {
        const double value = value_in(row);
        if (std::abs(value) * least_parts > std::abs(total)) return false;
        if (!std::isnan(value)) sum += value;
    }
    return std::abs(sum - total) < 1e-4 * std::abs(total);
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
    return table.columns[column].is_unread ||
           std::ssize(table.columns[column].categories) > std::max(table.rows() / 2, few_rows);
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

bool holds_dates(const Table& table, size_t column) {
    const std::vector<std::string>& texts = table.columns[column].categories;
    return !texts.empty() && std::ranges::all_of(texts, [](const auto& text) { return date_in(text).has_value(); });
}

void check_for_totals(const Table& table) {
    for (size_t column = 0; column < table.columns.size(); ++column)
        if (ends_in_total(table, column))
            fail("line {}: the last row holds the total of the column {}; remove that row",
                 table.line(table.rows() - 1), shown(table.columns[column].name));
}

void check_time_order(const Table& table) {
    size_t column = 0;
    while (column < table.columns.size() && !holds_dates(table, column)) ++column;
    if (column == table.columns.size()) return;
    const Index row = std::max(first_step_back(table, column, false), first_step_back(table, column, true));
    if (row == table.rows()) return;
    const Table::Column& dates = table.columns[column];
    fail("line {}: {} in the column {} comes after a later day; sort the rows from oldest to newest, or --ignore it",
         table.line(row), shown(dates.categories[dates.category_of(table.row(row)[column])]), shown(dates.name));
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
