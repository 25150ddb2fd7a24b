#pragma once

#include <lamina/serialization/table/table.h>
#include <lamina/serialization/table/table_encoding.h>

#include <functional>

namespace lamina {

/// An encoding, matched by name to the columns and categories of one table. Threads may share it.
class RowEncoder {
public:
    using Warn = std::function<void(const std::string&)>;

    /// Warns of text that the encoding has not seen.
    static RowEncoder for_inputs(const Table& table, const TableEncoding& encoding, const Warn& warn);

    /// For the targets in one output, with a class as its number. Throws on a class that the encoding lacks.
    static RowEncoder for_targets(const Table& table, const TableEncoding& encoding, size_t output);

    [[nodiscard]] Index width() const { return width_; }

    /// Writes `width` values.
    void encode(const float* cells, float* values) const;

private:
    static constexpr Index unseen = -1;

    struct Number {
        size_t column;
        Index place;
        double mean;  ///< Of the cells, which lack their column's origin.
        double factor;
        float missing = 0;
    };

    struct Flag {
        size_t column;
        Index place;
    };

    struct Text {
        size_t column;
        Index place;
        std::vector<Index> matches;   ///< The encoding's category for each of the table's, and then for none.
        std::vector<float> shares{};  ///< Empty for a class.
    };

    void add_number(const Table& table, const std::string& name, const TableEncoding::Scaling& scaling);
    Text& add_text(const Table& table, const std::string& name, const Names& categories);

    /// Such as "line 5: 'red' in the column 'colour'"; empty if all the column's text is known.
    static std::string first_unseen(const Table& table, const Text& text);

    std::vector<Number> numbers_;
    std::vector<Flag> flags_;
    std::vector<Text> texts_;
    Index width_ = 0;
};

}  // namespace lamina
