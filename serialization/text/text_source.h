#pragma once

#include <lamina/serialization/byte_reader.h>
#include <lamina/serialization/data_file.h>

namespace lamina {

/// A description's "data" block for text.
struct TextSettings {
    std::string column{};
    std::string target{};
    TokenUnit unit = TokenUnit::Character;
    Index length = 0;
    Index most_ids = 0;

    void fields(Fields& fields);
};

/// Whether the file is to be read as plain text, or as a table with a column of text.
bool is_text(const Path& path, const Blueprint& blueprint, const DataOptions& options);

/// `name` is for messages.
std::unique_ptr<DataSource> open_text(ByteReader bytes, const std::string& name, const Blueprint& blueprint,
                                      const DataOptions& options);

}  // namespace lamina
