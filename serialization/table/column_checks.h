#pragma once

// What the cells of a column say about its use.

#include <lamina/serialization/table/csv_header.h>
#include <lamina/serialization/table/table.h>

#include <functional>

namespace lamina {

bool is_empty(const Table& table, size_t column);

/// Whether numbers go up by one with each row.
bool counts_rows(const Table& table, size_t column);

/// Whether whole numbers rise with each row, or fall with each.
bool orders_rows(const Table& table, size_t column);

/// Whether a column is named like "id" or "customer_id", and holds whole numbers that are not seen to repeat.
bool identifies_rows(const Table& table, size_t column);

/// Whether text differs in most rows, as names, dates and remarks do.
bool names_rows(const Table& table, size_t column);

/// Whether numbers are whole, few and repeated, as those of classes are.
bool numbers_classes(const Table& table, size_t column);

/// Gives each category its commonest spelling, with a warning: "yes" for "YES" too, and "1" for "1.0". Later data are
/// matched as loosely.
void merge_spellings(Table& table, size_t column, const std::function<void(const std::string&)>& warn);

/// These throw on text that is not UTF-8, which a model could not store.
void check_encoding(const CsvHeader& header);
void check_encoding(const Table& table, size_t column);

}  // namespace lamina
