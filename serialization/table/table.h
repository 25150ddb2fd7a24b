#pragma once

#include <lamina/framework/core/index.h>

#include <cmath>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

namespace lamina {

/// Rows of numbers and categories, at four bytes for each cell. NaN is a missing one.
class Table {
public:
    /// As many as a float can number.
    static constexpr size_t max_categories = size_t{1} << 24U;

    /// Beyond this, neighbouring whole numbers may be the same cell.
    static constexpr double exact_limit = max_categories;

    struct Column {
        std::string name;
        bool is_text = false;
        double origin = 0;  ///< A number is this plus its cell, so that a timestamp keeps its last digits.
        std::vector<std::string> categories{};  ///< A text's cell is its position here.
        bool is_unread = false;                 ///< Then every cell is missing, and the one category is an example.

        /// One past the last for a missing cell.
        [[nodiscard]] size_t category_of(float cell) const {
            return std::isnan(cell) ? categories.size() : static_cast<size_t>(cell);
        }
    };

    /// Consecutive rows, in pages of their own: what malloc frees may stay with the process.
    class Block {
    public:
        Block() = default;
        Block(Index capacity, size_t width);

        /// Returns the cells of a new row.
        float* add_row(Index line);

        [[nodiscard]] Index rows() const { return rows_; }
        [[nodiscard]] float* row(Index row) const { return cells_.get() + row * static_cast<Index>(width_); }
        [[nodiscard]] Index line(Index row) const;
        void release() { cells_.reset(); }

    private:
        /// A row that is not on the line after the row before it.
        struct Jump {
            Index row;
            Index line;
        };

        std::shared_ptr<float> cells_;
        size_t width_ = 0;
        Index rows_ = 0;
        std::vector<Jump> jumps_;
    };

    std::vector<Column> columns;
    char decimal = 0;            ///< The file's mark; 0 if nothing showed it, and then a point is read.
    Index first_empty_line = 0;  ///< Below the header, if any. Such a line makes no row.

    /// Before any rows.
    void add_column(Column column);
    void append(Block block);

    [[nodiscard]] Index rows() const { return first_rows_.back(); }
    [[nodiscard]] const float* row(Index row) const { return cells_of(row); }
    [[nodiscard]] Index line(Index row) const;

    /// Throws if there is none.
    [[nodiscard]] size_t position_of(const std::string& name) const;

    /// Makes a category of each number in a column.
    void treat_as_text(size_t column);

    /// Gives each category of a column the text at its position in `texts`. Those that get the same become one.
    void respell(size_t column, const std::vector<std::string>& texts);

    /// May free the cells of the rows before `row`. Their lines stay known.
    void release_before(Index row);

private:
    [[nodiscard]] size_t block_of(Index row) const;
    [[nodiscard]] float* cells_of(Index row) const;

    std::unordered_map<std::string, size_t> positions_;
    std::vector<Block> blocks_;
    std::vector<Index> first_rows_{0};  ///< Of each block, and then of none.
    size_t released_ = 0;
};

}  // namespace lamina
