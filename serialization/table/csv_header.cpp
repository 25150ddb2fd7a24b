#include <lamina/framework/core/fail.h>
#include <lamina/serialization/table/cell.h>
#include <lamina/serialization/table/csv_header.h>

#include <algorithm>
#include <optional>
#include <tuple>
#include <unordered_map>
#include <unordered_set>

namespace lamina {
namespace {

constexpr int rows_searched = 100;

/// The first wins a tie, so a lone column may have decimal commas.
constexpr std::string_view separators = "\t;|,";

char line_end_of(std::string_view text) {
    // Python on Windows writes "\r\r\n" by a common mistake, and old Macs write "\r" alone.
    return std::ranges::count(text, '\r') > 2 * std::ranges::count(text, '\n') ? '\r' : '\n';
}

bool is_word(const std::string& cell) { return !cell.empty() && !number_in(cell, '.') && !number_in(cell, ','); }

class HeaderSearch {
public:
    HeaderSearch(std::string_view text, const std::vector<std::string>& expected) : text_(text) {
        for (const std::string& name : expected) expected_.insert(loose_name(name));
    }

    void try_dialect(CsvDialect dialect) {
        CsvCursor cursor(text_, dialect);
        std::optional<CsvHeader> above;
        for (int row = 0; row < rows_searched && cursor.next_row(); ++row) {
            std::optional<CsvHeader> candidate = read_row(cursor, dialect);
            if (above) offer(*above, candidate && candidate->names.size() == above->names.size());
            above = std::move(candidate);
        }
        if (above) offer(*above, false);
    }

    [[nodiscard]] CsvHeader result() const {
        // A header that is beyond the limits, or badly quoted, is the cause of not finding the names.
        if (!fault_.empty() && (!best_ || (std::get<0>(best_score_) == 0 && fault_line_ <= best_->line)))
            throw Error(fault_);
        if (!best_) fail("the file is empty");
        return *best_;
    }

private:
    using Score = std::tuple<Index, bool, bool, Index>;

    /// A row that cannot be split may be a title, or have another separator.
    std::optional<CsvHeader> read_row(CsvCursor& cursor, CsvDialect dialect) {
        const CsvCursor start = cursor;
        try {
            std::vector<std::string> names = cursor.fields();
            return CsvHeader{dialect, std::move(names), start.line(), text_.size() - cursor.rest().size(),
                             cursor.line()};
        } catch (const Error& error) {
            const std::string_view line = start.rest().substr(0, start.rest().find(dialect.line_end));
            if (fault_.empty() && is_likeliest(dialect.separator, line))
                std::tie(fault_, fault_line_) = std::pair(error.what(), start.line());
            cursor = CsvCursor(start.rest().substr(line.size()), dialect, start.line());
            return std::nullopt;
        }
    }

    static bool is_likeliest(char separator, std::string_view line) {
        const auto uses = [&](char candidate) { return std::ranges::count(line, candidate); };
        return std::ranges::max(separators, {}, uses) == separator;
    }

    void offer(const CsvHeader& candidate, bool fits_next_row) {
        const auto is_expected = [&](const std::string& name) { return expected_.contains(loose_name(name)); };
        const Score score{std::ranges::count_if(candidate.names, is_expected), fits_next_row,
                          fits_next_row && candidate.names.size() > 1, std::ranges::count_if(candidate.names, is_word)};
        if (best_ && score <= best_score_) return;
        best_ = candidate;
        best_score_ = score;
    }

    std::string_view text_;
    std::unordered_set<std::string> expected_;
    std::optional<CsvHeader> best_;
    Score best_score_{};
    std::string fault_;
    Index fault_line_ = 0;
};

/// Gives each expected name that is absent to the one column, if there is just one, that spells it another way.
void respell(std::vector<std::string>& names, const std::vector<std::string>& expected) {
    const std::unordered_set<std::string> is_expected(expected.begin(), expected.end());
    std::unordered_set<std::string> present(names.begin(), names.end());
    std::unordered_multimap<std::string, std::string*> unclaimed;
    for (std::string& name : names)
        if (!name.empty() && !is_expected.contains(name)) unclaimed.emplace(loose_name(name), &name);
    for (const std::string& name : expected) {
        const std::string loose = loose_name(name);
        if (present.insert(name).second && unclaimed.count(loose) == 1) *unclaimed.extract(loose).mapped() = name;
    }
}

}  // namespace

CsvHeader find_header(std::string_view start, const std::vector<std::string>& expected) {
    if (start.find('\0') != std::string_view::npos) fail("this is not text in UTF-8; save the table as CSV UTF-8");
    HeaderSearch search(start, expected);
    const char line_end = line_end_of(start);
    for (const char separator : separators) search.try_dialect({separator, line_end});
    CsvHeader header = search.result();
    respell(header.names, expected);
    return header;
}

}  // namespace lamina
