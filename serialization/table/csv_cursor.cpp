#include <lamina/framework/core/fail.h>
#include <lamina/serialization/table/csv_cursor.h>

#include <algorithm>

namespace lamina {
namespace {

constexpr size_t nowhere = std::string_view::npos;

bool ends_field(char letter, CsvDialect dialect) { return letter == dialect.separator || letter == dialect.line_end; }

bool is_space(char letter, CsvDialect dialect) {
    return (letter == ' ' || letter == '\t' || letter == '\r' || letter == '\n') && !ends_field(letter, dialect);
}

size_t after_spaces(std::string_view text, size_t position, CsvDialect dialect) {
    while (position < text.size() && is_space(text[position], dialect)) ++position;
    return position;
}

size_t before_spaces(std::string_view text, size_t position, CsvDialect dialect) {
    while (position > 0 && is_space(text[position - 1], dialect)) --position;
    return position;
}

size_t closing_quote(std::string_view text, size_t opening) {
    size_t quote = text.find('"', opening + 1);
    while (quote != nowhere && text.substr(quote).starts_with("\"\"")) quote = text.find('"', quote + 2);
    return quote;
}

}  // namespace

bool CsvCursor::next_row() {
    for (size_t position = 0; position < text_.size();) {
        position = after_spaces(text_, position, dialect_);
        if (text_.substr(position).starts_with("\"\"")) position = after_spaces(text_, position + 2, dialect_);
        if (position == text_.size()) break;
        if (!ends_field(text_[position], dialect_)) {
            row_line_ = line_;
            return has_field_ = true;
        }
        if (text_[position++] == dialect_.line_end) {
            text_.remove_prefix(std::exchange(position, 0));
            ++line_;
        }
    }
    text_ = {};
    return false;
}

std::string_view CsvCursor::field() {
    text_.remove_prefix(after_spaces(text_, 0, dialect_));
    std::string_view cell = text_.starts_with('"') ? quoted_field() : plain_field();
    if (cell.size() > max_csv_field_bytes)
        fail("line {}: a field may take at most {} MiB", row_line_, max_csv_field_bytes >> 20U);
    cell.remove_prefix(std::min(cell.find_first_not_of(" \t\r\n"), cell.size()));
    return cell.substr(0, cell.find_last_not_of(" \t\r\n") + 1);
}

std::string_view CsvCursor::plain_field() {
    const auto* const end = std::ranges::find_if(text_, [&](char letter) { return ends_field(letter, dialect_); });
    const std::string_view cell(text_.begin(), end);
    pass_field(cell.size());
    return cell;
}

std::string_view CsvCursor::quoted_field() {
    const size_t closing = closing_quote(text_, 0);
    if (closing == nowhere) fail("line {}: a quote opens a field, and none closes it", line_);
    const std::string_view cell = text_.substr(1, closing - 1);
    const Index opened_at = std::exchange(line_, line_ + std::ranges::count(cell, dialect_.line_end));
    if (!pass_field(after_spaces(text_, closing + 1, dialect_)))
        fail(R"(line {}: a quoted field goes on after its closing quote; write a quote within one as "")", opened_at);
    if (cell.find_first_of("\"\r") == nowhere) return cell;

    unescaped_.clear();
    for (size_t position = 0; position < cell.size(); ++position) {
        if (cell[position] == '"' || cell.substr(position).starts_with("\r\n")) ++position;
        unescaped_ += cell[position];
    }
    return unescaped_;
}

std::vector<std::string> CsvCursor::fields() {
    std::vector<std::string> cells;
    while (has_field_) {
        if (cells.size() == max_csv_columns)
            fail("line {}: a row may have at most {} fields", row_line_, max_csv_columns);
        cells.emplace_back(field());
    }
    return cells;
}

size_t whole_rows_in(std::string_view text, CsvDialect dialect) {
    size_t whole = 0;
    for (size_t position = 0;;) {
        const size_t quote = text.find('"', position);
        const size_t line_end = text.substr(position, quote - position).rfind(dialect.line_end);
        if (line_end != nowhere) whole = position + line_end + 1;
        if (quote == nowhere) return whole;

        const size_t start = before_spaces(text, quote, dialect);
        const size_t last = start == 0 || ends_field(text[start - 1], dialect) ? closing_quote(text, quote) : quote;
        if (last == nowhere) return whole;
        position = last + 1;
    }
}

}  // namespace lamina
