#include <lamina/framework/core/fail.h>
#include <lamina/serialization/table/cell.h>
#include <lamina/serialization/table/summary_rows.h>

#include <algorithm>
#include <cmath>

namespace lamina {
namespace {

/// Other figures and notes may follow a summary.
constexpr Index last_rows = 6;

bool is_unit(std::string_view cell) {
    const bool is_bracketed =
        (cell.starts_with('[') && cell.ends_with(']')) || (cell.starts_with('(') && cell.ends_with(')'));
    const bool has_digit = cell.size() > 1 && cell[1] >= '0' && cell[1] <= '9';
    return (is_bracketed && !has_digit) || cell.find_first_not_of('-') == std::string_view::npos || cell == "\u2013" ||
           cell == "\u2014";
}

/// Whether `accepts(loose name, column)` for a text of the row.
template <class Test>
bool has_label(const Table& table, Index row, const Test& accepts) {
    for (size_t column = 0; column < table.columns.size(); ++column) {
        const Table::Column& labels = table.columns[column];
        const float cell = table.row(row)[column];
        if (labels.is_text && !std::isnan(cell) &&
            accepts(loose_name(labels.categories[labels.category_of(cell)]), column))
            return true;
    }
    return false;
}

bool is_labelled_total(const Table& table, Index row) {
    return has_label(table, row, [](const std::string& label, size_t /*column*/) {
        return label.starts_with("total") || label.ends_with("total") || label == "sum";
    });
}

/// "Average" is also a common grade, but then other rows have it too.
bool is_labelled_average(const Table& table, Index row) {
    return has_label(table, row, [&](const std::string& label, size_t column) {
        if (!label.starts_with("average") && !label.starts_with("avg") && !label.starts_with("mean")) return false;
        for (Index other = 0; other < row; ++other)
            if (table.row(other)[column] == table.row(row)[column]) return false;
        return true;
    });
}

/// A few small numbers add up to the next by chance, and so does a series that doubles. A label rules that out.
bool holds_total(const Table& table, Index total_row, size_t column, bool is_labelled) {
    const auto value_in = [&](Index row) { return table.columns[column].origin + table.row(row)[column]; };
    const double total = value_in(total_row);
    if (table.columns[column].is_text || !std::isnormal(total)) return false;
    double sum = 0;
    Index parts = 0;
    for (Index row = 0; row < total_row; ++row) {
        const double value = value_in(row);
        if (!is_labelled && 3 * std::abs(value) > std::abs(total)) return false;
        if (!std::isnormal(value)) continue;
        sum += value;
        ++parts;
    }
    return parts >= (is_labelled ? 2 : 10) && std::abs(sum - total) < 1e-4 * std::abs(total);
}

/// Compares the last rows with the averages above them. Reads a column only when it is asked about.
class Averages {
public:
    explicit Averages(const Table& table) : table_(table), moments_(table.columns.size()) {}

    /// Whether the row holds the averages of the first `samples` rows. With a label, one column shows it. Without, all
    /// must agree, and more closely than a sample would by chance.
    bool are_in(Index row, Index samples, bool is_labelled) {
        double chance = 1;
        for (size_t column = 0; column < table_.columns.size(); ++column) {
            const double cell = table_.row(row)[column];
            if (table_.columns[column].is_text || std::isnan(cell)) continue;
            const auto [count, sum, squares] = moments_of(column).at(table_.rows() - samples);
            if (count < (is_labelled ? 2 : 10)) continue;
            const double mean = sum / count;
            const double step = last_digit_of(cell);
            const bool agrees = std::abs(cell - mean) <= 0.51 * step;
            if (agrees == is_labelled) return agrees;
            chance *= step / std::max(step, std::sqrt(std::max(squares / count - mean * mean, 0.0)));
        }
        return !is_labelled && chance < 1e-4;
    }

private:
    struct Moments {
        double count = 0;
        double sum = 0;
        double squares = 0;
    };

    /// A spreadsheet saves a number rounded as it shows it.
    static double last_digit_of(double cell) {
        const double finest = 1e-6 * std::max(std::abs(cell), 1e-6);
        double step = 1;
        while (step > finest && std::abs(std::remainder(cell, step)) > finest / 8) step /= 10;
        return std::max(step, finest);
    }

    /// By how many of the last rows they leave out.
    const std::vector<Moments>& moments_of(size_t column) {
        std::vector<Moments>& known = moments_[column];
        if (!known.empty()) return known;
        known.resize(last_rows + 1);
        Moments above;
        for (Index row = 0; row < table_.rows(); ++row) {
            if (table_.rows() - row <= last_rows) known[table_.rows() - row] = above;
            if (const double cell = table_.row(row)[column]; !std::isnan(cell))
                above = {above.count + 1, above.sum + cell, above.squares + cell * cell};
        }
        return known;
    }

    const Table& table_;
    std::vector<std::vector<Moments>> moments_;
};

}  // namespace

void check_for_units(std::string_view rows, const CsvHeader& header) {
    CsvCursor cursor(rows, header.dialect, header.next_line);
    if (!cursor.next_row()) return;
    const std::vector<std::string> cells = cursor.fields();
    if (std::ssize(cells) - std::ranges::count(cells, "") > 1 && std::ranges::all_of(cells, is_unit))
        fail("line {}: the row below the header holds units or dashes, and no sample; remove it", cursor.row_line());
}

void check_for_summaries(const Table& table) {
    Averages averages(table);
    const Index first = std::max<Index>(table.rows() - last_rows, 0);
    for (Index row = first; row < table.rows(); ++row) {
        const bool says_total = is_labelled_total(table, row);
        for (size_t column = 0; column < table.columns.size(); ++column)
            if (holds_total(table, row, column, says_total))
                fail("line {}: the row holds the total of the column {}; remove it, and any notes below it",
                     table.line(row), shown(table.columns[column].name));

        const bool says_average = is_labelled_average(table, row);
        for (Index samples = row; samples >= first; --samples)
            if (averages.are_in(row, samples, says_average))
                fail(
                    "line {}: the row holds the averages of the columns; remove it, and any other rows that are no "
                    "samples",
                    table.line(row));
    }
}

}  // namespace lamina
