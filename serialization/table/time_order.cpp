#include <lamina/framework/core/fail.h>
#include <lamina/serialization/table/cell.h>
#include <lamina/serialization/table/dates.h>
#include <lamina/serialization/table/time_order.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <utility>

namespace lamina {
namespace {

/// What one reading of the dates makes of the steps between them.
struct Steps {
    std::optional<Index> first_back;
    std::optional<Index> first_repeat;
    Index after_longest = 0;
    double longest = 1;  ///< In median steps.
};

std::string text_at(const Table& table, Index row, size_t column) {
    const Table::Column& dates = table.columns[column];
    const float cell = table.row(row)[column];
    return dates.is_text ? dates.categories[dates.category_of(cell)] : fmt::format("{}", dates.origin + cell);
}

bool is_named_like_time(const std::string& name) {
    constexpr std::array endings{"year", "yr", "month", "date", "period"};
    const std::string loose = loose_name(name);
    return std::ranges::any_of(endings, [&](const char* ending) { return loose.ends_with(ending); });
}

/// Nothing unless there are dates, and each can be read in that order.
std::optional<Steps> steps_of(const Table& table, size_t column, DateOrder order) {
    constexpr size_t digits_of_day = 8;
    constexpr double clock_change = 3600;
    const bool is_named = is_named_like_time(table.columns[column].name);
    const auto day_of = [](double time) { return std::floor(time / seconds_in_day); };
    Steps steps;
    std::vector<std::pair<double, Index>> lengths;
    std::optional<double> last;
    double latest = -HUGE_VAL;
    for (Index row = 0; row < table.rows(); ++row) {
        if (std::isnan(table.row(row)[column])) continue;
        const std::string text = text_at(table, row, column);
        if (number_in(text, '.') &&
            (text.find_first_not_of("0123456789") != std::string::npos || (!is_named && text.size() != digits_of_day)))
            return std::nullopt;
        const std::optional<double> time = time_in(text, order);
        if (!time) return std::nullopt;
        if (!steps.first_back && (day_of(*time) < day_of(latest) || *time < latest - clock_change))
            steps.first_back = row;
        if (!steps.first_repeat && time == last) steps.first_repeat = row;
        if (last && *time > *last) lengths.emplace_back(*time - *last, row);
        last = time;
        latest = std::max(latest, *time);
    }
    if (!last) return std::nullopt;
    if (lengths.empty()) return steps;
    const auto median = lengths.begin() + (std::ssize(lengths) - 1) / 2;
    std::ranges::nth_element(lengths, median);
    const auto [length, row] = std::ranges::max(lengths);
    steps.longest = length / median->first;
    steps.after_longest = row;
    return steps;
}

/// Of the reading that stays in order longest, and then is most even.
std::optional<Steps> likeliest_steps(const Table& table, size_t column) {
    const auto merit = [&](const Steps& steps) {
        return std::pair(steps.first_back.value_or(table.rows()), -steps.longest);
    };
    std::optional<Steps> best;
    for (const DateOrder order : {DateOrder::YearFirst, DateOrder::DayFirst, DateOrder::MonthFirst})
        if (const auto steps = steps_of(table, column, order); steps && (!best || merit(*steps) > merit(*best)))
            best = steps;
    return best;
}

}  // namespace

bool holds_dates(const Table& table, size_t column) { return likeliest_steps(table, column).has_value(); }

void check_time_order(const Table& table, size_t column, const std::function<void(const std::string&)>& warn) {
    constexpr double long_gap = 5;  // A long weekend is none.
    const std::string name = shown(table.columns[column].name);
    const auto place = [&](Index row) {
        return fmt::format("line {}: {} in the column {}", table.line(row), shown(text_at(table, row, column)), name);
    };
    const std::optional<Steps> steps = likeliest_steps(table, column);
    if (!steps) {
        warn(fmt::format("the column {} is not all dates, so the order of the rows is unchecked", name));
        return;
    }
    if (steps->first_back)
        fail("{} comes after a later date; sort the rows from oldest to newest", place(*steps->first_back));
    if (steps->first_repeat)
        warn(place(*steps->first_repeat) +
             " repeats, yet each row counts as the next step of one series; give several series a column each");
    if (steps->longest > long_gap)
        warn(fmt::format("{} follows a gap of {:.0f} usual steps, which counts as one; add the missing rows",
                         place(steps->after_longest), steps->longest));
}

}  // namespace lamina
