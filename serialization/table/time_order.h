#pragma once

// Whether the rows of a series are even steps forward in time.

#include <lamina/serialization/table/table.h>

#include <functional>

namespace lamina {

/// Whether each cell is a date. Numbers such as 2025 and 202512 are so only under a name such as "year" or "month".
bool holds_dates(const Table& table, size_t column);

/// Throws if a column of dates goes back in time however they are read. Warns if one repeats, or follows a long gap.
void check_time_order(const Table& table, size_t column, const std::function<void(const std::string&)>& warn);

}  // namespace lamina
