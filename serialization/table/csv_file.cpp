#include <lamina/framework/core/fail.h>
#include <lamina/framework/core/parallel.h>
#include <lamina/framework/core/spelling.h>
#include <lamina/serialization/table/cell.h>
#include <lamina/serialization/table/csv_chunk.h>
#include <lamina/serialization/table/csv_file.h>
#include <lamina/serialization/table/summary_rows.h>

#include <algorithm>
#include <deque>
#include <exception>
#include <mutex>
#include <set>

namespace lamina {
namespace {

/// The header must lie within these, and the rows among them decide the types of the columns.
constexpr Index start_bytes = Index{4} << 20U;

constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";

/// Cuts a stream into chunks of whole rows.
class ChunkReader {
public:
    ChunkReader(ByteReader& bytes, std::string start, const CsvHeader& header, Index chunk_bytes)
        : bytes_(bytes),
          start_(std::move(start)),
          unread_(start_),
          dialect_(header.dialect),
          line_(header.next_line),
          chunk_bytes_(static_cast<size_t>(chunk_bytes)) {}

    /// Its text lies in `buffer`, and is empty at the end.
    CsvChunk next(std::string& buffer) {
        size_t size = leftover_.size();
        if (buffer.size() < size) buffer.resize(size);
        std::ranges::copy(leftover_, buffer.begin());
        size_t whole = 0;
        for (size_t wanted = std::max(chunk_bytes_, size); whole == 0; wanted = size) {
            if (size >= max_csv_row_bytes)
                fail("line {}: a row may take at most {} MiB; is a closing quote missing?", line_,
                     max_csv_row_bytes >> 20U);
            const size_t arrived = append(buffer, size, std::min(wanted, max_csv_row_bytes - size));
            size += arrived;
            whole = arrived == 0 ? size : whole_rows_in({buffer.data(), size}, dialect_);
            if (arrived == 0) break;
        }
        leftover_.assign(buffer, whole, size - whole);
        const std::string_view text(buffer.data(), whole);
        const Index line_ends = count_line_ends(text);
        return {.text = text, .first_line = std::exchange(line_, line_ + line_ends), .lines = line_ends + 1};
    }

private:
    size_t append(std::string& buffer, size_t size, size_t count) {
        if (buffer.size() < size + count) buffer.resize(size + count);
        if (unread_.empty()) return static_cast<size_t>(bytes_.fill(&buffer[size], static_cast<Index>(count)));
        const size_t copied = unread_.copy(&buffer[size], count);
        unread_.remove_prefix(copied);
        return copied;
    }

    /// Other threads may be waiting, and memchr is several times as fast as std::count.
    [[nodiscard]] Index count_line_ends(std::string_view text) const {
        Index count = 0;
        for (size_t end = 0; (end = text.find(dialect_.line_end, end)) != std::string_view::npos; ++end) ++count;
        return count;
    }

    ByteReader& bytes_;
    std::string start_;
    std::string_view unread_;
    std::string leftover_;
    CsvDialect dialect_;
    Index line_;
    size_t chunk_bytes_;
};

/// In the file's order. Throws the file's first error, whichever thread met one first.
std::vector<ParsedChunk> parse_all(ChunkReader& reader, const ChunkParser& parser, int threads) {
    struct Outcome {
        ParsedChunk chunk;
        std::exception_ptr error;
    };
    std::deque<Outcome> outcomes;
    std::mutex turn;
    bool is_over = false;

    const auto parse_next = [&](std::string& buffer) {
        std::unique_lock lock(turn);
        if (is_over) return false;
        Outcome& outcome = outcomes.emplace_back();
        try {
            const CsvChunk chunk = reader.next(buffer);
            is_over = chunk.text.empty();
            lock.unlock();
            outcome.chunk = parser.parse(chunk);
        } catch (...) {
            outcome.error = std::current_exception();
            if (!lock) lock.lock();
            is_over = true;
        }
        return true;
    };
    parallel_for(threads, CsvFile::default_chunk_bytes, [&](Index /*begin*/, Index /*end*/) {
        for (std::string buffer; parse_next(buffer);) {
        }
    });

    std::vector<ParsedChunk> chunks;
    for (Outcome& outcome : outcomes) {
        if (outcome.error) std::rethrow_exception(outcome.error);
        chunks.push_back(std::move(outcome.chunk));
    }
    return chunks;
}

}  // namespace

CsvFile::CsvFile(ByteReader bytes, const std::vector<std::string>& expected)
    : bytes_(std::move(bytes)), start_(bytes_.read_at_most(start_bytes)), is_all_read_(start_.size() < start_bytes) {
    if (start_.starts_with(byte_order_mark)) start_.erase(0, byte_order_mark.size());
    header_ = find_header(start_, expected);
    if (!is_all_read_ && header_.end == start_.size())
        fail("line {}: the header must end within the first {} MiB", header_.line, start_bytes >> 20U);
    start_.erase(0, header_.end);
    for (const std::string& name : header_.names) fields_.emplace(name, fields_.size());
}

size_t CsvFile::field_of(const std::string& name) const {
    const size_t count = fields_.count(name);
    if (count == 1) return fields_.find(name)->second;
    if (count > 1) fail("line {}: {} columns are named {}; rename them", header_.line, count, shown(name));
    if (std::ranges::any_of(header_.names, [](const std::string& cell) { return number_in(cell, '.').has_value(); }))
        fail("line {}: there is no column {}; the table needs a header with the columns' names", header_.line,
             shown(name));
    fail("line {}: {}", header_.line, unknown_name_message("column", name, header_.names));
}

std::string_view CsvFile::first_rows() const {
    return std::string_view(start_).substr(0, is_all_read_ ? start_.size() : whole_rows_in(start_, header_.dialect));
}

std::vector<size_t> CsvFile::unnamed_fields() const {
    constexpr int rows_searched = 100;
    if (!fields_.contains("")) return {};
    std::set<size_t> found;
    CsvCursor cursor(first_rows(), header_.dialect, header_.next_line);
    for (int row = 0; row < rows_searched && cursor.next_row(); ++row) {
        const std::vector<std::string> cells = cursor.fields();
        for (size_t field = 0; field < std::min(cells.size(), header_.names.size()); ++field)
            if (header_.names[field].empty() && !cells[field].empty()) found.insert(field);
    }
    return {found.begin(), found.end()};
}

Table CsvFile::read(const CsvRequest& request, Index chunk_bytes) && {
    std::vector<size_t> fields;
    fields.reserve(request.columns.size());
    for (const CsvRequest::Column& column : request.columns) fields.push_back(field_of(column.name));
    check_for_units(first_rows(), header_);
    Table table = survey_columns(first_rows(), header_, request, fields);

    const Index size = std::ssize(start_);
    const bool is_one_chunk = is_all_read_ && size < chunk_bytes;
    const int threads = is_one_chunk ? 1 : default_thread_count();
    ChunkReader reader(bytes_, std::move(start_), header_, is_one_chunk ? size + 1 : chunk_bytes);
    append_chunks(table, parse_all(reader, ChunkParser(header_, table, request, fields), threads));
    return table;
}

}  // namespace lamina
