#pragma once

#include <lamina/framework/core/index.h>

#include <string>
#include <string_view>
#include <vector>

namespace lamina {

inline constexpr size_t max_csv_field_bytes = size_t{1} << 20U;
inline constexpr size_t max_csv_row_bytes = size_t{16} << 20U;
inline constexpr size_t max_csv_columns = 100'000;

struct CsvDialect {
    char separator = ',';
    char line_end = '\n';  ///< A carriage return before it counts as a space.
};

/// Splits text into rows and fields as RFC 4180 does, but drops empty rows and the spaces around a field, and takes a
/// quote within a field as it stands. Errors name the line.
class CsvCursor {
public:
    CsvCursor(std::string_view text, CsvDialect dialect, Index first_line = 1)
        : text_(text), dialect_(dialect), line_(first_line) {}

    /// Moves to the next row that holds anything, once the current one is read. False at the end.
    bool next_row();

    [[nodiscard]] bool has_field() const { return has_field_; }

    /// Valid until the next call.
    std::string_view field();

    /// All that are left in the row.
    std::vector<std::string> fields();

    /// For a reader that parses a field in place: if one ends after `bytes` of `rest`, moves past it.
    bool pass_field(size_t bytes) {
        if (dialect_.line_end == '\n' && text_.substr(bytes).starts_with("\r\n")) ++bytes;
        if (bytes == text_.size()) {
            has_field_ = false;
        } else if (text_[bytes] == dialect_.separator) {
            ++bytes;
        } else if (text_[bytes] == dialect_.line_end) {
            has_field_ = false;
            ++line_;
            ++bytes;
        } else {
            return false;
        }
        text_.remove_prefix(bytes);
        return true;
    }

    [[nodiscard]] std::string_view rest() const { return text_; }

    /// Where the current row starts, and where `rest` does.
    [[nodiscard]] Index row_line() const { return row_line_; }
    [[nodiscard]] Index line() const { return line_; }

private:
    std::string_view plain_field();
    std::string_view quoted_field();

    std::string_view text_;
    CsvDialect dialect_;
    Index line_;
    Index row_line_ = 0;
    bool has_field_ = false;
    std::string unescaped_;
};

/// How many bytes of `text`, which starts at a row, are whole rows.
size_t whole_rows_in(std::string_view text, CsvDialect dialect);

}  // namespace lamina
