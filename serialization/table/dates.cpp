#include <lamina/serialization/table/cell.h>
#include <lamina/serialization/table/dates.h>

#include <fast_float/fast_float.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <chrono>
#include <cmath>
#include <string>
#include <vector>

namespace lamina {
namespace {

constexpr std::string_view digits = "0123456789";
constexpr std::string_view marks = " -/.,";

constexpr std::array<std::string_view, 12> months{"january",   "february", "march",    "april",
                                                  "may",       "june",     "july",     "august",
                                                  "september", "october",  "november", "december"};

/// Words that add nothing to a date. A "t" comes before the time.
constexpr std::array<std::string_view, 7> weekdays{"monday", "tuesday",  "wednesday", "thursday",
                                                   "friday", "saturday", "sunday"};
constexpr std::array<std::string_view, 5> suffixes{"st", "nd", "rd", "th", "t"};

/// A date's numbers in their written order, but for a month that is named.
struct Parts {
    std::vector<int> numbers;
    int month = 0;
};

std::optional<Parts> parts_of(std::string_view text) {
    Parts parts;
    bool is_quarter = false;
    for (size_t start = 0; (start = text.find_first_not_of(marks)) != std::string_view::npos;) {
        text.remove_prefix(start);
        if (int number = 0; digits.find(text.front()) != std::string_view::npos) {
            const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
            if (error != std::errc{} || (is_quarter && (number < 1 || number > 4))) return std::nullopt;
            if (is_quarter)
                parts.month = 3 * number - 2;
            else
                parts.numbers.push_back(number);
            is_quarter = false;
            text = {end, text.end()};
            continue;
        }
        const size_t length = std::min({text.find_first_of(marks), text.find_first_of(digits), text.size()});
        const std::string word = loose_name(text.substr(0, length));
        text.remove_prefix(length);
        const auto is_meant = [&](std::string_view name) { return word.size() >= 3 && name.starts_with(word); };
        is_quarter = word == "q";
        if (const auto* const month = std::ranges::find_if(months, is_meant); month != months.end())
            parts.month = static_cast<int>(month - months.begin()) + 1;
        else if (!is_quarter && std::ranges::none_of(weekdays, is_meant) && std::ranges::count(suffixes, word) == 0)
            return std::nullopt;
    }
    return parts;
}

/// The year, the month and the day, which may be out of range.
std::array<int, 3> date_of(const Parts& parts, DateOrder order) {
    const std::vector<int>& n = parts.numbers;
    const bool has_year_first = order == DateOrder::YearFirst;
    if (parts.month > 0) {
        if (n.size() == 1) return {n[0], parts.month, 1};
        if (n.size() == 2) return {n[has_year_first ? 0 : 1], parts.month, n[has_year_first ? 1 : 0]};
    } else if (n.size() == 3) {
        if (has_year_first) return {n[0], n[1], n[2]};
        return order == DateOrder::DayFirst ? std::array{n[2], n[1], n[0]} : std::array{n[2], n[0], n[1]};
    } else if (n.size() == 2 && std::max(n[0], n[1]) > 999) {
        return {std::max(n[0], n[1]), std::min(n[0], n[1]), 1};
    } else if (n.size() == 1 && n[0] > 999) {
        if (n[0] > 9'999'999) return {n[0] / 10'000, n[0] / 100 % 100, n[0] % 100};
        return n[0] > 99'999 ? std::array{n[0] / 100, n[0] % 100, 1} : std::array{n[0], 1, 1};
    }
    return {};
}

/// Of 9:30, 09:30:15.5 or 9:30 PM, whatever follows.
double seconds_of(std::string_view clock) {
    const std::string lower = loose_name(clock);
    std::array<double, 3> parts{};
    for (double& part : parts) {
        clock = {fast_float::from_chars(clock.begin(), clock.end(), part).ptr, clock.end()};
        if (!clock.starts_with(':')) break;
        clock.remove_prefix(1);
    }
    if (lower.ends_with("am") && parts[0] == 12) parts[0] = 0;
    if (lower.ends_with("pm") && parts[0] < 12) parts[0] += 12;
    return (parts[0] * 60 + parts[1]) * 60 + parts[2];
}

}  // namespace

std::optional<double> time_in(std::string_view text, DateOrder order) {
    const size_t colon = text.find(':');
    if (colon == 0) return std::nullopt;
    const size_t clock = colon == std::string_view::npos ? text.size() : text.find_last_not_of(digits, colon - 1) + 1;
    const std::optional<Parts> parts = parts_of(text.substr(0, clock));
    if (!parts) return std::nullopt;

    auto [year, month, day] = date_of(*parts, order);
    if (year < 100) year += year < 69 ? 2000 : 1900;  // As POSIX has it.
    if (year < 1000 || year > 2999 || month > 12 || day > 31) return std::nullopt;
    const std::chrono::year_month_day date = std::chrono::year(year) / month / day;
    const double seconds = seconds_of(text.substr(clock));
    if (!date.ok() || std::isnan(seconds) || seconds < 0 || seconds > seconds_in_day) return std::nullopt;
    return static_cast<double>(std::chrono::sys_days(date).time_since_epoch().count()) * seconds_in_day + seconds;
}

}  // namespace lamina
