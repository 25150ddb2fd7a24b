#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace lamina {

inline constexpr double seconds_in_day = 86'400;

/// How to read a date that does not show it, such as 01/02/03.
enum class DateOrder : std::uint8_t { YearFirst, DayFirst, MonthFirst };

/// Seconds since 1970, in no time zone, for 2025-12-31, 12/31/25, 31-Dec-2025, Dec 31, 2025 or 20251231, with or
/// without a time of day; and for the start of 2025-12, Dec 2025, 202512, 2025-Q4 or 2025.
std::optional<double> time_in(std::string_view text, DateOrder order);

}  // namespace lamina
