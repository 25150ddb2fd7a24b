#pragma once

#include <lamina/serialization/table/csv_header.h>
#include <lamina/serialization/table/table.h>

#include <cstdint>

namespace lamina {

/// Which columns to read from a file, and how.
struct CsvRequest {
    enum class Kind : std::uint8_t { Inferred, Numbers, Text };

    struct Column {
        std::string name;
        Kind kind = Kind::Inferred;
        bool may_stay_unread = false;  ///< If its first rows nearly all differ in their text.
    };

    std::vector<Column> columns{};
    char decimal = 0;        ///< '.' or ','; by default, what the numbers show.
    char usual_decimal = 0;  ///< For numbers that show neither, such as 1,234, if it goes with the separator.
};

/// A table with the requested columns and no rows yet. The first `rows` of the file decide the decimal mark, and
/// that a column is of numbers if most of its cells are. `fields` is the position of each column in a row.
Table survey_columns(std::string_view rows, const CsvHeader& header, const CsvRequest& request,
                     const std::vector<size_t>& fields);

}  // namespace lamina
