#pragma once

#include <lamina/serialization/byte_reader.h>
#include <lamina/serialization/data_file.h>

namespace lamina {

/// Whether `open_data` takes the file for a table: by its extension, or else because a table is called for.
bool is_table(const Path& path, const Blueprint& blueprint, const DataOptions& options);

/// Opens CSV text from anywhere, such as `ByteReader::over` a string. Messages call it `name`.
std::unique_ptr<DataSource> open_table(ByteReader bytes, const std::string& name, const Blueprint& blueprint = {},
                                       const DataOptions& options = {});

}  // namespace lamina
