#pragma once

#include <lamina/serialization/table/table.h>
#include <lamina/serialization/table/table_encoding.h>

namespace lamina {

/// Rarer texts are treated as unseen.
inline constexpr size_t most_encoded_categories = 256;

/// An input for each column of the table, fitted to the chosen rows. A target takes its scaling from one too.
std::vector<TableEncoding::Input> fit_columns(const Table& table, const std::vector<bool>& is_chosen);

}  // namespace lamina
