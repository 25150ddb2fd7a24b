#pragma once

#include <lamina/serialization/table/csv_cursor.h>

namespace lamina {

struct CsvHeader {
    CsvDialect dialect;
    std::vector<std::string> names;  ///< A name may be empty.
    Index line = 1;

    // Where the rows start.
    size_t end = 0;
    Index next_line = 2;
};

/// Finds the separator and the header in the start of a file, below any title. The names that are `expected` there
/// are the best evidence, and after them the most words above a row of as many fields. The header spells those names
/// as they are expected.
CsvHeader find_header(std::string_view start, const std::vector<std::string>& expected);

}  // namespace lamina
