#include <lamina/framework/core/fail.h>
#include <lamina/framework/core/parallel.h>
#include <lamina/serialization/table/cell.h>
#include <lamina/serialization/table/csv_chunk.h>
#include <lamina/serialization/table/short_number.h>

#include <fast_float/fast_float.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <unordered_map>

namespace lamina {
namespace {

constexpr float missing = std::numeric_limits<float>::quiet_NaN();

bool fits_float(double value) { return std::abs(value) <= std::numeric_limits<float>::max(); }

/// Numbers texts in the order in which they come.
class Numbering {
public:
    float number_of(std::string_view text) {
        if (const auto found = numbers_.find(text); found != numbers_.end()) return found->second;
        return numbers_.emplace(text, static_cast<float>(numbers_.size())).first->second;
    }

    [[nodiscard]] size_t size() const { return numbers_.size(); }

    std::vector<std::string> take_texts() {
        std::vector<std::string> texts(numbers_.size());
        while (!numbers_.empty()) {
            auto entry = numbers_.extract(numbers_.begin());
            texts[static_cast<size_t>(entry.mapped())] = std::move(entry.key());
        }
        return texts;
    }

private:
    struct Hash : std::hash<std::string_view> {
        using is_transparent = void;  // NOLINT(readability-identifier-naming)
    };

    std::unordered_map<std::string, float, Hash, std::equal_to<>> numbers_;
};

void merge_categories(Table::Column& merged, size_t column, size_t dictionary, std::vector<ParsedChunk>& chunks) {
    Numbering numbering;
    std::vector<std::vector<float>> new_numbers;
    for (ParsedChunk& chunk : chunks) {
        std::vector<float>& numbers = new_numbers.emplace_back();
        for (const std::string& cell : std::exchange(chunk.categories[dictionary], {})) {
            const std::string text = with_plain_spaces(cell);
            numbers.push_back(is_missing_text(text) ? missing : numbering.number_of(text));
            if (numbering.size() > Table::max_categories)
                fail("the column {} has over {} different texts; leave it out with --ignore", shown(merged.name),
                     Table::max_categories);
        }
    }
    parallel_for(std::ssize(chunks), chunks.front().block.rows(), [&](Index begin, Index end) {
        for (Index chunk = begin; chunk < end; ++chunk)
            for (Index row = 0; row < chunks[chunk].block.rows(); ++row) {
                float& cell = chunks[chunk].block.row(row)[column];
                cell = new_numbers[chunk][static_cast<size_t>(cell)];
            }
    });
    merged.categories = numbering.take_texts();
}

}  // namespace

class ChunkParser::Dictionary : public Numbering {};

ChunkParser::ChunkParser(const CsvHeader& header, const Table& table, const CsvRequest& request,
                         const std::vector<size_t>& fields)
    : header_(header),
      request_(request),
      fields_(header.names.size()),
      decimal_(table.decimal == 0 ? '.' : table.decimal),
      knows_decimal_(table.decimal != 0) {
    for (size_t column = 0; column < fields.size(); ++column) {
        const Table::Column& read = table.columns[column];
        const auto use_of_text = read.is_unread ? Field::Use::Unread : Field::Use::Text;
        const auto use = read.is_text ? use_of_text : Field::Use::Number;
        fields_[fields[column]] = {.use = use,
                                   .column = column,
                                   .dictionary = use == Field::Use::Text ? dictionaries_++ : 0,
                                   .origin = read.origin};
    }
    for (size_t field = 0; field < fields_.size(); ++field)
        if (!header.names[field].empty() || fields_[field].use != Field::Use::Skipped) required_fields_ = field + 1;
}

float ChunkParser::parse_number(CsvCursor& cursor, const Field& field) const {
    const std::string_view text = cursor.rest();
    double value = 0;
    const auto [end, error] =
        fast_float::from_chars_advanced(text.data(), text.data() + text.size(), value,
                                        fast_float::parse_options(fast_float::chars_format::general, decimal_));
    value -= field.origin;
    const bool is_plain = error == std::errc{} && fits_float(value) && decimal_ != header_.dialect.separator &&
                          cursor.pass_field(static_cast<size_t>(end - text.data()));
    return is_plain ? static_cast<float>(value) : parse_unusual_number(cursor, field);
}

float ChunkParser::parse_unusual_number(CsvCursor& cursor, const Field& field) const {
    const std::string_view cell = cursor.field();
    const std::optional<double> value = number_in(cell, decimal_);
    const bool is_in_doubt = !knows_decimal_ && cell.find(',') != std::string_view::npos;
    if (value && !is_in_doubt && fits_float(*value - field.origin)) return static_cast<float>(*value - field.origin);
    if (is_missing_number(cell)) return missing;

    const CsvRequest::Column& column = request_.columns[field.column];
    const std::string place =
        fmt::format("line {}: {} in the column {}", cursor.row_line(), shown(cell), shown(column.name));
    if (value && !is_in_doubt) fail("{} is too large for fp32; correct it, or leave the cell empty", place);
    if (value || number_in(cell, decimal_ == '.' ? ',' : '.'))
        fail("{} does not have the decimal {} that the other numbers are read with; correct it, or set --decimal",
             place, decimal_ == '.' ? "point" : "comma");
    fail("{} is not a number; correct it{}", place,
         column.kind == CsvRequest::Kind::Inferred
             ? ", leave the cell empty, or name the column in --categorical or --ignore"
             : ", or leave the cell empty");
}

void ChunkParser::fail_on_width(const CsvCursor& cursor, size_t found) const {
    fail("line {}: the row has {} field{}, but the header on line {} has {}; {}", cursor.row_line(), found,
         found == 1 ? "" : "s", header_.line, required_fields_,
         found < required_fields_ ? "complete or remove it" : "put quotes around a field that holds the separator");
}

/// From `field` on, for as long as a separator follows each. Returns the next field, which is at most the last.
inline size_t ChunkParser::parse_short_numbers(CsvCursor& cursor, size_t field, float* cells) const {
    const char separator = header_.dialect.separator;
    const char decimal = decimal_;
    std::string_view rest = cursor.rest();
    for (; decimal != separator && field + 1 < required_fields_ && fields_[field].use == Field::Use::Number; ++field) {
        const auto [value, length] = short_number_in(rest, decimal);
        if (length == 0 || rest[length] != separator) break;
        cells[fields_[field].column] = static_cast<float>(value - fields_[field].origin);
        rest.remove_prefix(length + 1);
    }
    if (const size_t passed = cursor.rest().size() - rest.size(); passed > 0) cursor.pass_field(passed - 1);
    return field;
}

void ChunkParser::parse_row(CsvCursor& cursor, float* cells, std::vector<Dictionary>& dictionaries) const {
    size_t found = 0;
    for (; found < required_fields_ && cursor.has_field(); ++found) {
        found = parse_short_numbers(cursor, found, cells);
        const Field& field = fields_[found];
        switch (field.use) {
            case Field::Use::Number: cells[field.column] = parse_number(cursor, field); break;
            case Field::Use::Text:
                cells[field.column] = dictionaries[field.dictionary].number_of(cursor.field());
                break;
            case Field::Use::Unread: cells[field.column] = missing; [[fallthrough]];
            case Field::Use::Skipped: cursor.field(); break;
        }
    }
    if (found < required_fields_) fail_on_width(cursor, found);
    if (!cursor.has_field()) return;
    const std::vector<std::string> surplus = cursor.fields();
    if (!std::ranges::all_of(surplus, &std::string::empty)) fail_on_width(cursor, found + surplus.size());
}

ParsedChunk ChunkParser::parse(const CsvChunk& chunk) const {
    // A whole row takes a byte for each field, and one that is not is the last to be read.
    const Index most_rows = std::ssize(chunk.text) / std::max<Index>(static_cast<Index>(required_fields_), 1) + 1;
    ParsedChunk parsed{.block = {std::min(chunk.lines, most_rows), request_.columns.size()}, .categories = {}};
    std::vector<Dictionary> dictionaries(dictionaries_);
    for (CsvCursor cursor(chunk.text, header_.dialect, chunk.first_line);;) {
        const Index line = cursor.line();
        const bool has_row = cursor.next_row();
        if (cursor.line() > line && parsed.first_empty_line == 0) parsed.first_empty_line = line;
        if (!has_row) break;
        const CsvCursor start = cursor;
        try {
            parse_row(cursor, parsed.block.add_row(cursor.row_line()), dictionaries);
        } catch (const Error&) {
            // A row that has slipped, or a footnote, is the cause of a word where a number should be.
            const size_t found = CsvCursor(start).fields().size();
            if (found < required_fields_ || found > fields_.size()) fail_on_width(start, found);
            throw;
        }
    }
    for (Dictionary& dictionary : dictionaries) parsed.categories.push_back(dictionary.take_texts());
    return parsed;
}

void append_chunks(Table& table, std::vector<ParsedChunk> chunks) {
    for (size_t column = 0, dictionary = 0; column < table.columns.size(); ++column)
        if (table.columns[column].is_text && !table.columns[column].is_unread)
            merge_categories(table.columns[column], column, dictionary++, chunks);
    for (ParsedChunk& chunk : chunks) {
        table.append(std::move(chunk.block));
        if (table.first_empty_line == 0) table.first_empty_line = chunk.first_empty_line;
    }
}

}  // namespace lamina
