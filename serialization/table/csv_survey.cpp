#include <lamina/framework/core/fail.h>
#include <lamina/serialization/table/cell.h>
#include <lamina/serialization/table/csv_survey.h>

#include <algorithm>
#include <cmath>
#include <unordered_set>

namespace lamina {
namespace {

constexpr Index rows_surveyed = 10'000;

/// A number that either mark reads, to different values.
struct Ambiguity {
    Index line;
    std::string cell;
};

struct Tally {
    Index numbers = 0;
    Index words = 0;
    Index need_point = 0;
    Index need_comma = 0;
    std::optional<Ambiguity> ambiguity{};
    double lowest = HUGE_VAL;
    double highest = -HUGE_VAL;
    std::unordered_set<size_t> word_hashes{};
    std::string first_word{};

    void add(std::string_view cell, Index line) {
        const std::optional<double> by_point = number_in(cell, '.');
        const std::optional<double> by_comma = number_in(cell, ',');
        if (!by_point && !by_comma) {
            if (is_missing_number(cell)) return;
            if (words++ == 0) first_word = cell;
            word_hashes.insert(std::hash<std::string_view>()(cell));
            return;
        }
        ++numbers;
        need_point += by_comma ? 0 : 1;
        need_comma += by_point ? 0 : 1;
        if (by_point && by_comma && by_point != by_comma) {
            if (!ambiguity) ambiguity = {line, std::string(cell)};
            return;
        }
        const double value = by_point.value_or(by_comma.value_or(0));
        lowest = std::min(lowest, value);
        highest = std::max(highest, value);
    }

    /// Numbering millions of names would take several times the time and memory of all the other columns.
    [[nodiscard]] bool holds_names() const { return words >= 1000 && std::ssize(word_hashes) > words * 99 / 100; }

    /// Not 0 only if the numbers are large and close together. Whole, so that whole numbers stay exact.
    [[nodiscard]] double origin() const {
        const double reach = std::max(std::abs(lowest) / 100, lowest > Table::exact_limit ? Table::exact_limit : 0.0);
        const bool are_close = lowest <= highest && highest - lowest < reach;
        return are_close && std::abs(lowest) > 1000 && !ambiguity ? std::round(lowest) : 0;
    }
};

std::vector<Tally> tally_columns(std::string_view rows, const CsvHeader& header, const std::vector<size_t>& fields) {
    std::vector<Tally> tallies(fields.size());
    CsvCursor cursor(rows, header.dialect, header.next_line);
    for (Index row = 0; row < rows_surveyed && cursor.next_row(); ++row) {
        const std::vector<std::string> cells = cursor.fields();
        for (size_t column = 0; column < fields.size(); ++column)
            if (fields[column] < cells.size()) tallies[column].add(cells[fields[column]], cursor.row_line());
    }
    return tallies;
}

char decimal_of(const std::vector<Tally>& tallies, const CsvRequest& request, CsvDialect dialect) {
    if (request.decimal != 0) return request.decimal;
    Index lead_of_point = 0;
    bool has_evidence = false;
    for (const Tally& tally : tallies) {
        lead_of_point += tally.need_point - tally.need_comma;
        has_evidence = has_evidence || tally.need_point + tally.need_comma > 0;
    }
    if (has_evidence) return lead_of_point >= 0 ? '.' : ',';

    // Decimal commas, and points between thousands, come with semicolons between fields.
    const char usual = request.usual_decimal;
    if ((usual == ',' && dialect.separator == ';') || (usual == '.' && dialect.separator == ',')) return usual;
    const bool may_group_by_points = dialect.separator == ';' || usual == ',';
    for (const Tally& tally : tallies)
        if (tally.ambiguity && (may_group_by_points || tally.ambiguity->cell.find(',') != std::string::npos))
            fail("line {}: {} may have a decimal mark or one between thousands; add --decimal point or --decimal comma",
                 tally.ambiguity->line, shown(tally.ambiguity->cell));
    return 0;
}

}  // namespace

Table survey_columns(std::string_view rows, const CsvHeader& header, const CsvRequest& request,
                     const std::vector<size_t>& fields) {
    using Kind = CsvRequest::Kind;
    std::vector<Tally> tallies = tally_columns(rows, header, fields);
    Table table;
    for (size_t column = 0; column < fields.size(); ++column) {
        const auto& [name, kind, may_stay_unread] = request.columns[column];
        Tally& tally = tallies[column];
        const bool is_text = kind == Kind::Text || (kind == Kind::Inferred && tally.words > tally.numbers);
        if (is_text && may_stay_unread && tally.holds_names())
            table.add_column({.name = name, .is_text = true, .categories = {tally.first_word}, .is_unread = true});
        else
            table.add_column({.name = name, .is_text = is_text, .origin = is_text ? 0 : tally.origin()});
        if (is_text) tally = {};
    }
    table.decimal = decimal_of(tallies, request, header.dialect);
    return table;
}

}  // namespace lamina
