#pragma once

// The rows that a spreadsheet has beside its samples.

#include <lamina/serialization/table/csv_header.h>
#include <lamina/serialization/table/table.h>

namespace lamina {

/// Throws if the first of the `rows` holds nothing but dashes and units in brackets.
void check_for_units(std::string_view rows, const CsvHeader& header);

/// Throws if one of the last rows holds the sums or the averages of the columns above it.
void check_for_summaries(const Table& table);

}  // namespace lamina
