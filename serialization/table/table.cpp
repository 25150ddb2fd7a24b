#include <lamina/framework/core/fail.h>
#include <lamina/serialization/table/cell.h>
#include <lamina/serialization/table/table.h>

#include <sys/mman.h>

#include <algorithm>
#include <cmath>

namespace lamina {

Table::Block::Block(Index capacity, size_t width) : width_(width) {
    const size_t bytes = std::max<size_t>(static_cast<size_t>(capacity) * width, 1) * sizeof(float);
    void* const pages =
        ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    if (pages == MAP_FAILED) fail("out of memory: the table does not fit; use fewer rows or columns");
    cells_ = {static_cast<float*>(pages), [bytes](float* cells) { std::ignore = ::munmap(cells, bytes); }};
}

float* Table::Block::add_row(Index line) {
    if (jumps_.empty() || line - jumps_.back().line != rows_ - jumps_.back().row) jumps_.push_back({rows_, line});
    return row(rows_++);
}

Index Table::Block::line(Index row) const {
    const Jump& jump = *std::prev(std::ranges::upper_bound(jumps_, row, {}, &Jump::row));
    return jump.line + row - jump.row;
}

void Table::add_column(Column column) {
    positions_.emplace(column.name, columns.size());
    columns.push_back(std::move(column));
}

void Table::append(Block block) {
    if (rows() + block.rows() > max_elements) fail("a table may have at most {} rows", max_elements);
    first_rows_.push_back(rows() + block.rows());
    blocks_.push_back(std::move(block));
}

size_t Table::block_of(Index row) const {
    return static_cast<size_t>(std::ranges::upper_bound(first_rows_, row) - first_rows_.begin()) - 1;
}

float* Table::cells_of(Index row) const {
    const size_t block = block_of(row);
    return blocks_[block].row(row - first_rows_[block]);
}

Index Table::line(Index row) const {
    const size_t block = block_of(row);
    return blocks_.at(block).line(row - first_rows_[block]);
}

size_t Table::position_of(const std::string& name) const {
    const auto found = positions_.find(name);
    if (found == positions_.end()) fail("the column {} was not read; open the data for this model", shown(name));
    return found->second;
}

void Table::treat_as_text(size_t column) {
    Column& recoded = columns.at(column);
    if (std::exchange(recoded.is_text, true)) return;
    std::unordered_map<float, float> codes;
    for (Index row = 0; row < rows(); ++row) {
        float& cell = cells_of(row)[column];
        if (std::isnan(cell)) continue;
        const auto [entry, is_new] = codes.try_emplace(cell, static_cast<float>(codes.size()));
        if (is_new) recoded.categories.push_back(fmt::format("{}", recoded.origin + cell));
        cell = entry->second;
    }
}

void Table::respell(size_t column, const std::vector<std::string>& texts) {
    std::vector<std::string>& categories = columns.at(column).categories;
    categories.clear();
    std::unordered_map<std::string_view, float> codes;
    std::vector<float> new_codes;
    for (const std::string& text : texts) {
        const auto [entry, is_new] = codes.try_emplace(text, static_cast<float>(codes.size()));
        if (is_new) categories.push_back(text);
        new_codes.push_back(entry->second);
    }
    for (Index row = 0; row < rows(); ++row)
        if (float& cell = cells_of(row)[column]; !std::isnan(cell)) cell = new_codes.at(static_cast<size_t>(cell));
}

void Table::release_before(Index row) {
    for (; released_ < block_of(row); ++released_) blocks_[released_].release();
}

}  // namespace lamina
