#include <lamina/framework/core/parallel.h>
#include <lamina/serialization/table/table_fit.h>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace lamina {
namespace {

/// Sums of the differences from the first value, which cancel less than sums of the values.
struct Moments {
    double first = 0;
    double count = 0;
    double sum = 0;
    double squares = 0;

    void add(float cell) {
        if (std::isnan(cell)) return;
        const double difference = cell - first;
        count += 1;
        sum += difference;
        squares += difference * difference;
    }

    void add(const Moments& other) {
        count += other.count;
        sum += other.sum;
        squares += other.squares;
    }
};

double first_value(const Table& table, size_t column, const std::vector<bool>& is_chosen) {
    for (Index row = 0; row < table.rows(); ++row)
        if (is_chosen[row] && !std::isnan(table.row(row)[column])) return table.row(row)[column];
    return 0;
}

/// The parts do not depend on the threads, so neither does the result.
std::vector<Moments> moments_of(const Table& table, const std::vector<bool>& is_chosen) {
    constexpr Index part_rows = 16'384;
    const size_t width = table.columns.size();
    std::vector<Moments> total(width);
    for (size_t column = 0; column < width; ++column) total[column].first = first_value(table, column, is_chosen);

    std::vector parts(static_cast<size_t>(divide_up(table.rows(), part_rows)), total);
    parallel_for(std::ssize(parts), part_rows, [&](Index begin, Index end) {
        for (Index row = begin * part_rows; row < std::min(end * part_rows, table.rows()); ++row) {
            if (!is_chosen[row]) continue;
            const float* const cells = table.row(row);
            std::vector<Moments>& part = parts[row / part_rows];
            for (size_t column = 0; column < width; ++column) part[column].add(cells[column]);
        }
    });
    for (const std::vector<Moments>& part : parts)
        for (size_t column = 0; column < width; ++column) total[column].add(part[column]);
    return total;
}

TableEncoding::Input fit_numbers(const Table::Column& column, const Moments& moments, double rows) {
    const double count = std::max(moments.count, 1.0);
    const double shift = moments.sum / count;
    return {.name = column.name,
            .scaling = {.mean = column.origin + moments.first + shift,
                        .deviation = std::sqrt(std::max(moments.squares / count - shift * shift, 0.0))},
            .flags_missing = moments.count < rows};
}

TableEncoding::Input fit_text(const Table& table, size_t column, const std::vector<bool>& is_chosen, double rows) {
    std::vector<std::string> texts = table.columns[column].categories;
    texts.emplace_back();
    std::vector<Index> counts(texts.size());
    for (Index row = 0; row < table.rows(); ++row)
        if (is_chosen[row]) ++counts[table.columns[column].category_of(table.row(row)[column])];

    std::vector<size_t> order(texts.size());
    std::iota(order.begin(), order.end(), 0);
    std::erase_if(order, [&](size_t text) { return counts[text] == 0; });
    std::ranges::sort(order, {}, [&](size_t text) { return std::pair(-counts[text], std::string_view(texts[text])); });
    order.resize(std::min(order.size(), most_encoded_categories));

    TableEncoding::Input input{.name = table.columns[column].name};
    for (const size_t text : order) {
        input.categories.push_back(texts[text]);
        input.shares.push_back(static_cast<double>(counts[text]) / rows);
    }
    return input;
}

}  // namespace

std::vector<TableEncoding::Input> fit_columns(const Table& table, const std::vector<bool>& is_chosen) {
    const auto rows = static_cast<double>(std::ranges::count(is_chosen, true));
    const std::vector<Moments> moments = moments_of(table, is_chosen);
    std::vector<TableEncoding::Input> fitted;
    fitted.reserve(moments.size());
    for (size_t column = 0; column < moments.size(); ++column)
        fitted.push_back(table.columns[column].is_text ? fit_text(table, column, is_chosen, rows)
                                                       : fit_numbers(table.columns[column], moments[column], rows));
    return fitted;
}

}  // namespace lamina
