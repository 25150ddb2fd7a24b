#pragma once

// What the cells of a column say about its use.

#include <lamina/serialization/table/csv_header.h>
#include <lamina/serialization/table/table.h>

namespace lamina {

bool is_empty(const Table& table, size_t column);

/// Whether numbers go up by one with each row.
bool counts_rows(const Table& table, size_t column);

/// Whether a column is named like "id" or "customer_id", and holds whole numbers that never repeat.
bool identifies_rows(const Table& table, size_t column);

/// Whether text differs in most rows, as names, dates and remarks do.
bool names_rows(const Table& table, size_t column);

/// Whether numbers are whole, few and repeated, as those of classes are.
bool numbers_classes(const Table& table, size_t column);

/// Whether each text starts as 2024-01-31, 31.01.2024 or 1/31/2024 does.
bool holds_dates(const Table& table, size_t column);

/// Throws if the last row holds the sum of a column.
void check_for_totals(const Table& table);

/// Throws if the first column of dates goes back to an earlier day, whether days or months come first.
void check_time_order(const Table& table);

/// These throw on text that is not UTF-8, which a model could not store.
void check_encoding(const CsvHeader& header);
void check_encoding(const Table& table, size_t column);

}  // namespace lamina
