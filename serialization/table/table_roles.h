#pragma once

#include <lamina/serialization/data_file.h>
#include <lamina/serialization/table/csv_file.h>

namespace lamina {

/// A table, and what its columns are for.
struct RoledTable {
    Table table;
    TableOptions options;    ///< With the description's.
    TableEncoding encoding;  ///< Complete but for what is yet to be fitted, as the next two say.
    bool has_fitted_inputs = false;
    bool has_fitted_targets = false;
    bool has_targets = false;  ///< Whether the table holds them.
};

/// A column's categories as classes: numbers by value, and before any other text.
Names sorted_classes(const Table::Column& column);

/// Reads the columns that a trained model needs, or else decides which are inputs and what kind of targets there are.
RoledTable read_with_roles(ByteReader bytes, const Blueprint& blueprint, const DataOptions& options);

}  // namespace lamina
