// From text to cells.

#include <lamina/framework/core/parallel.h>
#include <lamina/serialization/table/cell.h>
#include <lamina/serialization/table/csv_file.h>
#include <lamina/serialization/table/short_number.h>

#include "support/property.h"

#include <fmt/format.h>

namespace lamina::test {
namespace {

using Kind = CsvRequest::Kind;

Table read(std::string_view text, const std::vector<std::string>& names, CsvRequest request = {},
           Index chunk_bytes = CsvFile::default_chunk_bytes) {
    if (request.columns.empty())
        for (const std::string& name : names) request.columns.push_back({name});
    return CsvFile(ByteReader::over(text), names).read(request, chunk_bytes);
}

/// Such as "1.5 <red> / ? <blue>", where ? is a missing cell.
std::string cells_of(const Table& table) {
    std::string text;
    for (Index row = 0; row < table.rows(); ++row) {
        if (row > 0) text += " /";
        for (const float* cell = table.row(row); const Table::Column& column : table.columns) {
            if (std::isnan(*cell))
                text += " ?";
            else if (column.is_text)
                text += " <" + column.categories.at(column.category_of(*cell)) + '>';
            else
                text += fmt::format(" {:.12g}", column.origin + *cell);
            ++cell;
        }
    }
    return text.erase(0, 1);
}

std::string repeated(const std::string& text, size_t count) {
    std::string all;
    for (size_t copy = 0; copy < count; ++copy) all += text;
    return all;
}

}  // namespace

TEST_CASE("A table as people save it gives the clean file's cells") {
    const std::string text = GENERATE(
        as<std::string>(), "size,town,price\n1.5,Ely,1200\n,Rye,-3\n", "size,town,price\n1.5,Ely,1200\n,Rye,-3",
        "size;town;price\n1,5;Ely;1.200\nNA;Rye;-3\n", "size\ttown\tprice\n1.5\tEly\t1200\n\tRye\t-3\n",
        "size|town|price\n1.5|Ely|1.2e3\n?|Rye|-3\n", "\xEF\xBB\xBFsize,town,price\r\n1.5,Ely,1200\r\nn/a,Rye,-3\r\n",
        "size,town,price\r1.5,Ely,1200\rNaN,Rye,-3\r", "size,town,price\r1.5,Ely,1200\r\nNaN,Rye,-3\r",
        "size,town,price\r\r\n1.5,Ely,1200\r\r\n#N/A,Rye,-3\r\r\n",
        R"("size","town","price")"
        "\n"
        R"("1,5","Ely","1200")"
        "\n"
        R"("","Rye","-3")",
        "size, town , price\n +1.5 , \"Ely\" ,\"$1,200\"\n - ,Rye,(3)\n",
        "\nsize,town,price\n\n1.5,Ely,1200\n,,\n  \n,Rye,-3\n\n\n",
        "Houses, sold in \"2024\nsize;town;price\n1,5;Ely;1 200 €\n;Rye;\u22123\n",
        "SIZE,Town,_Price\u00A0\n1.5,Ely\u00A0,1200\n,Rye,-3\n",
        "Houses,,\nAll towns,,\n,,\nsize,town,price\n1.5,Ely,1200\n,Rye,-3\n",
        "sep=;\nsize;town;price;\n150%;Ely;1200;\n;Rye;-3;\n",
        ",price,remark,town,size\n0,1200,\"a,\nb\",Ely,1.5\n1,-3,5\" nails,Rye,\n");
    CAPTURE(text);
    CHECK(cells_of(read(text, {"size", "town", "price"})) == "1.5 <Ely> 1200 / ? <Rye> -3");
}

TEST_CASE("A header is no sample, and a quoted separator splits no field") {
    CHECK(cells_of(read("name,x\n\"Lee, Ann\",1\n\"a \"\"b\"\"\r\nc\",2\n", {"name", "x"})) ==
          "<Lee, Ann> 1 / <a \"b\"\nc> 2");
    CHECK(cells_of(read("name\tx\nLee, Ann\t1\nBo\t2\n", {"name", "x"})) == "<Lee, Ann> 1 / <Bo> 2");
}

TEST_CASE("A faulty or ambiguous table is refused with the line and the cause") {
    const auto [text, message] = GENERATE(table<std::string, std::string>({
        {"", "the file is empty"},
        {"1,2\n3,4\n", "line 1: there is no column 'a'; the table needs a header"},
        {"a,B,b_\n1,2,3\n", "line 1: unknown column 'b'; did you mean 'B'?"},
        {"a,b,a\n1,2,3\n", "line 1: 2 columns are named 'a'"},
        {"a,b\n1,2\n\n3\n", "line 4: the row has 1 field, but the header on line 1 has 2"},
        {"a,b\n1,2\n3,4,5\n", "line 3: the row has 3 fields"},
        {"a,b\n1,2\n3,4\nSource: a survey\n", "line 4: the row has 1 field"},
        {"a,b\n1,\"x\ny\"\n2,z\n3O,z\n", "line 5: '3O' in the column 'a' is not a number"},
        {"a,b\n1,2\n1,2\ninf,3\n", "line 4: 'inf' in the column 'a' is not a number"},
        {"a,b\n1,2\n1e39,3\n", "line 3: '1e39' in the column 'a' is too large"},
        {"a,b\n1,2\n3,\"4\n5,6\n", "line 3: a quote opens a field, and none closes it"},
        {"a,b\n1,\"x\"y\n", "line 2: a quoted field goes on after its closing quote"},
        {"a;b\n1;2\n1,234;5\n", "line 3: '1,234' may have a decimal mark or one between thousands"},
        {"a;b\n1.234;5\n", "line 2: '1.234' may have a decimal mark or one between thousands"},
        {"a;b\n1.5;2.5\n1,5;5\n", "line 3: '1,5' in the column 'a' does not have the decimal point"},
        {std::string("\xFF\xFE"
                     "a\0,\0b\0",
                     8),
         "save the table as CSV UTF-8"},
    }));
    CAPTURE(text);
    CHECK_THROWS_WITH(read(text, {"a", "b"}), mentions(message));
}

TEST_CASE("An option, or the training file, settles an ambiguous decimal mark") {
    CHECK(cells_of(read("a;b\n1,250;5\n", {"a"}, {.decimal = ','})) == "1.25");
    CHECK(cells_of(read("a;b\n1,250;5\n", {"a"}, {.decimal = '.'})) == "1250");
    CHECK(cells_of(read("a;b\n1,250;5\n", {"a"}, {.usual_decimal = ','})) == "1.25");
    CHECK(cells_of(read("a;b\n1,250;5\n0.5;5\n", {"a"}, {.usual_decimal = ','})) == "1250 / 0.5");
    CHECK(cells_of(read("a,b\n\"1,250\",5\n", {"a"}, {.usual_decimal = '.'})) == "1250");
    CHECK_THROWS_WITH(read("a;b\n1,250;5\n", {"a"}, {.usual_decimal = '.'}), mentions("may have a decimal mark"));
    CHECK_THROWS_WITH(read("a,b\n1.250,5\n", {"a"}, {.usual_decimal = ','}), mentions("may have a decimal mark"));
}

TEST_CASE("Only three digits make a group of thousands") {
    CHECK(number_in("1,234,567.5", '.') == 1234567.5);
    CHECK(number_in("1'234", '.') == 1234);
    for (const char* text : {"1,5", "0,123", "1234,567", "1,2345", "1 2", "--1", "1e", "0x10", "$", "2024-01-31"})
        CHECK(number_in(text, '.') == std::nullopt);
}

TEST_CASE("The quick parser of short numbers agrees with the general one") {
    check_property([] {
        std::string text = draw(0, 1) == 0 ? "-" : "";
        for (Index digit = draw(0, 17); digit > 0; --digit) text += static_cast<char>('0' + draw(0, 9));
        for (Index stray = draw(0, 2); stray > 0; --stray)
            text.insert(static_cast<size_t>(draw(0, std::ssize(text))), 1, draw(0, 5) == 0 ? '-' : '.');
        const auto [value, length] = short_number_in(text + ",12.345,-6.789,10", '.');
        if (length > 0) RC_ASSERT(number_in(text.substr(0, length), '.') == value);
#ifdef __SSE4_1__
        if (text.size() <= 15 && number_in(text, '.')) RC_ASSERT(length == text.size());
#endif
    });
}

TEST_CASE("Large numbers that lie close together keep their last digits") {
    CHECK(cells_of(read("time\n1700000001\n1700000002\n", {"time"})) == "1700000001 / 1700000002");
}

TEST_CASE("Any text comes back from its quotes, wherever the chunks are cut") {
    const ThreadCount threads(3);
    check_property([] {
        const char separator = std::string_view(",;\t").at(static_cast<size_t>(draw(0, 2)));
        const std::string line_end = draw(0, 1) == 0 ? "\n" : "\r\n";
        std::string text = fmt::format("word{}row{}", separator, line_end);
        std::string expected;
        std::vector<Index> lines;
        for (Index row = 0, rows = draw(1, 12); row < rows; ++row) {
            std::string word = "x";
            for (Index letter = draw(0, 6); letter > 0; --letter)
                word += std::string_view(",;\t\"\n y").at(static_cast<size_t>(draw(0, 6)));
            word += 'x';
            lines.push_back(std::ranges::count(text, '\n') + 1);
            text += '"';
            for (const char letter : word) text.append(letter == '"' ? 2 : 1, letter);
            text += fmt::format("\"{}{}{}", separator, row, repeated(line_end, static_cast<size_t>(draw(1, 2))));
            expected += fmt::format("{}<{}> {}", row == 0 ? "" : " / ", word, row);
        }
        const Table table = read(text, {"word", "row"}, {}, draw(1, 64));
        RC_ASSERT(cells_of(table) == expected);
        for (Index row = 0; row < table.rows(); ++row) RC_ASSERT(table.line(row) == lines.at(static_cast<size_t>(row)));
    });
}

TEST_CASE("The first fault of a long file is the one reported") {
    const ThreadCount threads(3);
    const std::string rows = repeated("1,2\n", 11'000);
    CHECK_THROWS_WITH(read("a,b\n" + rows + "x,2\n" + repeated("1,2\ny,2\n", 500), {"a", "b"}, {}, 256),
                      mentions("line 11002: 'x'"));
    CHECK_THROWS_WITH(read("a,b\n" + rows + "\"1,234\",2\n", {"a", "b"}), mentions("line 11002: '1,234'"));
}

TEST_CASE("A table beyond the limits is refused, and one at them is read") {
    const CsvRequest text{.columns = {{"a", Kind::Text}}};
    const std::string longest(max_csv_field_bytes, 'x');
    CHECK(read("a,b\n" + longest + ",1\n", {"a"}, text).columns[0].categories.at(0).size() == longest.size());
    CHECK_THROWS_WITH(read("a,b\n" + longest + "x,1\n", {"a"}), mentions("line 2: a field may take at most 1 MiB"));
    CHECK_THROWS_WITH(read("a" + repeated(",b", max_csv_columns) + "\n", {"a"}),
                      mentions("line 1: a row may have at most 100000 fields"));

    Index served = 0;
    const auto endless_field = [&](char* buffer, Index capacity) {
        const std::string_view start = "a,b\n1,\"";
        std::fill_n(buffer, capacity, 'x');
        if (served == 0) start.copy(buffer, start.size());
        served += capacity;
        return capacity;
    };
    CHECK_THROWS_WITH(CsvFile(ByteReader(endless_field, 0), {"a"}).read(text),
                      mentions("line 2: a row may take at most 16 MiB"));
    CHECK(served < 2 * static_cast<Index>(max_csv_row_bytes));
}

}  // namespace lamina::test
