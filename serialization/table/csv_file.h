#pragma once

#include <lamina/serialization/byte_reader.h>
#include <lamina/serialization/table/csv_survey.h>

#include <unordered_map>

namespace lamina {

/// A table as text, read once from start to end. Errors name the line, and callers add the file.
class CsvFile {
public:
    static constexpr Index default_chunk_bytes = Index{1} << 20U;

    /// Reads as far as the header, which the `expected` names help to find.
    explicit CsvFile(ByteReader bytes, const std::vector<std::string>& expected = {});

    [[nodiscard]] const CsvHeader& header() const { return header_; }

    /// The position of a column in each row. Throws unless just one has that name.
    [[nodiscard]] size_t field_of(const std::string& name) const;

    /// The positions of the columns that have no name, but something in their first rows.
    [[nodiscard]] std::vector<size_t> unnamed_fields() const;

    /// Threads take turns to read a chunk of rows, and parse them side by side.
    Table read(const CsvRequest& request, Index chunk_bytes = default_chunk_bytes) &&;

private:
    [[nodiscard]] std::string_view first_rows() const;

    ByteReader bytes_;
    std::string start_;  ///< What is read of the rows.
    bool is_all_read_;
    CsvHeader header_;
    std::unordered_multimap<std::string, size_t> fields_;
};

}  // namespace lamina
