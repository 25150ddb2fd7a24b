#include <lamina/framework/core/fail.h>
#include <lamina/serialization/json_text.h>
#include <lamina/serialization/table/cell.h>
#include <lamina/serialization/table/column_checks.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <set>
#include <unordered_map>

namespace lamina {
namespace {

/// Fewer rows say too little about a column.
constexpr Index few_rows = 20;

bool is_whole(float cell) { return cell == std::trunc(cell); }
bool is_exact(float cell) { return std::abs(cell) < Table::exact_limit; }

bool is_named_like_id(const std::string& name) {
    const std::string lower = loose_spelling(name, '.');
    const std::string last_word = lower.substr(lower.find_last_of(" _-.") + 1);
    constexpr std::array words{"paid", "bid", "grid", "acid", "fluid", "liquid", "lipid", "solid", "humid", "valid"};
    const bool ends_in_word = std::ranges::any_of(words, [&](const char* word) { return last_word.ends_with(word); });
    const bool has_suffix = name.ends_with("Id") || (name.ends_with("ID") && name.find_first_of("aeiou") < name.size());
    return (last_word.ends_with("id") && !ends_in_word) || has_suffix || lower == "index" || lower == "no" ||
           lower == "#" || lower == "unnamed: 0";  // As pandas names an index that it has read back.
}

/// For each category, its commonest spelling. Empty if each has only one.
std::vector<std::string> usual_spellings(const Table& table, size_t column) {
    const std::vector<std::string>& texts = table.columns[column].categories;
    const char decimal = table.decimal == 0 ? '.' : table.decimal;
    std::unordered_map<std::string, std::vector<size_t>> groups;
    for (size_t category = 0; category < texts.size(); ++category) {
        const std::string& text = texts[category];
        // A lone letter is a code, whose case may matter.
        groups[text.size() == 1 ? text : loose_spelling(text, decimal)].push_back(category);
    }
    if (groups.size() == texts.size()) return {};

    std::vector<Index> counts(texts.size() + 1);
    for (Index row = 0; row < table.rows(); ++row) ++counts[table.columns[column].category_of(table.row(row)[column])];
    std::vector<std::string> spellings(texts.size());
    for (const auto& [loose, group] : groups) {
        const size_t commonest = std::ranges::max(group, {}, [&](size_t category) { return counts[category]; });
        const bool is_number = group.size() > 1 && number_in(texts[commonest], decimal).has_value();
        for (const size_t category : group) spellings[category] = is_number ? loose : texts[commonest];
    }
    return spellings;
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

bool orders_rows(const Table& table, size_t column) {
    if (table.rows() <= few_rows) return false;
    const float first = table.row(0)[column];
    const float last = table.row(table.rows() - 1)[column];
    for (Index row = 1; row < table.rows(); ++row) {
        const float before = table.row(row - 1)[column];
        const float cell = table.row(row)[column];
        const bool goes_on = cell == before ? !is_exact(cell) : (cell > before) == (last > first);
        if (!goes_on || !is_whole(cell)) return false;
    }
    return is_whole(first) && first != last;
}

bool identifies_rows(const Table& table, size_t column) {
    if (table.rows() <= few_rows || !is_named_like_id(table.columns[column].name)) return false;
    std::vector<float> numbers;
    for (Index row = 0; row < table.rows(); ++row)
        if (!std::isnan(table.row(row)[column])) numbers.push_back(table.row(row)[column]);
    std::ranges::sort(numbers);
    const auto repeats = [](float a, float b) { return a == b && is_exact(a); };
    return std::ranges::all_of(numbers, is_whole) && std::ranges::adjacent_find(numbers, repeats) == numbers.end();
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
        if (!is_whole(cell) || values.size() > most_classes) return false;
    }
    return table.rows() >= 2 * std::ssize(values);
}

void merge_spellings(Table& table, size_t column, const std::function<void(const std::string&)>& warn) {
    const std::vector<std::string> usual = usual_spellings(table, column);
    if (usual.empty()) return;
    const auto [other, kept] = std::ranges::mismatch(table.columns[column].categories, usual);
    if (warn)
        warn(fmt::format("the column {} spells a category in several ways; {} counts as {}",
                         shown(table.columns[column].name), shown(*other), shown(*kept)));
    table.respell(column, usual);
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
