#pragma once

#include <lamina/serialization/table/csv_survey.h>

namespace lamina {

/// Some whole rows of a file.
struct CsvChunk {
    std::string_view text;
    Index first_line;
    Index lines;
};

struct ParsedChunk {
    Table::Block block;
    std::vector<std::vector<std::string>> categories;  ///< For each column of text, numbered within the chunk.
    Index first_empty_line = 0;
};

/// Turns text into cells. Threads may share one.
class ChunkParser {
public:
    /// `table` has the columns of `request`, which lie at `fields` in each row.
    ChunkParser(const CsvHeader& header, const Table& table, const CsvRequest& request,
                const std::vector<size_t>& fields);

    [[nodiscard]] ParsedChunk parse(const CsvChunk& chunk) const;

private:
    class Dictionary;

    struct Field {
        enum class Use : std::uint8_t { Skipped, Unread, Number, Text };

        Use use = Use::Skipped;
        size_t column = 0;
        size_t dictionary = 0;
        double origin = 0;
    };

    void parse_row(CsvCursor& cursor, float* cells, std::vector<Dictionary>& dictionaries) const;
    [[nodiscard]] size_t parse_short_numbers(CsvCursor& cursor, size_t field, float* cells) const;
    [[nodiscard]] float parse_number(CsvCursor& cursor, const Field& field) const;
    [[nodiscard]] float parse_unusual_number(CsvCursor& cursor, const Field& field) const;
    [[noreturn]] void fail_on_width(const CsvCursor& cursor, size_t found) const;

    const CsvHeader& header_;
    const CsvRequest& request_;
    std::vector<Field> fields_;
    size_t required_fields_ = 0;  ///< Up to the last that has a name.
    size_t dictionaries_ = 0;
    char decimal_;
    bool knows_decimal_;
};

/// Numbers the categories of all the chunks alike, in the order in which they appear, and appends the rows.
void append_chunks(Table& table, std::vector<ParsedChunk> chunks);

}  // namespace lamina
