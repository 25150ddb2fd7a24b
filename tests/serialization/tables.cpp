// From cells to a model's inputs and targets, and back to predictions.

#include <lamina/framework/core/parallel.h>
#include <lamina/framework/training/inference.h>
#include <lamina/operators/layers/basic.h>
#include <lamina/serialization/json_text.h>
#include <lamina/serialization/predictions.h>
#include <lamina/serialization/table/dates.h>
#include <lamina/serialization/table/row_predictor.h>
#include <lamina/serialization/table/table_source.h>

#include "raw_files.h"
#include "support/device.h"
#include "support/temporary_folder.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <cmath>

namespace lamina::test {
namespace {

using Values = std::vector<float>;
using Samples = std::vector<std::int32_t>;
using Task = TableOptions::Task;

/// A table that is opened for training, with the warnings of it and of those opened for its model.
struct Fitted {
    Fitted(const std::string& text, const TableOptions& options, const Samples& training = {},
           const Blueprint& blueprint = {})
        : source(open_table(ByteReader::over(text), "t.csv", blueprint, {.warn = keep_warning(), .table = options})),
          model(fit_model(blueprint, *source, training, execution())),
          data(source->dataset(model)) {}

    std::function<void(const std::string&)> keep_warning() {
        return [this](const std::string& warning) { warnings += warning + '\n'; };
    }

    std::unique_ptr<DataSource> open(const std::string& text, Targets targets = Targets::Ignored) {
        return open_table(ByteReader::over(text), "new.csv", Blueprint::of(model),
                          {.targets = targets, .warn = keep_warning()});
    }

    Values inputs_of(const std::string& text) { return open(text)->dataset(model).inputs[0].values.to_vector<float>(); }

    /// Trains, and leaves the model as another process would find it.
    void train() {
        Trainer(model.network, model.training.value()).fit(data);
        const TemporaryFolder folder;
        save_model(folder / "m.safetensors", model);
        model = load_model(folder / "m.safetensors", execution());
    }

    /// The predictions' file, as rows of cells.
    std::vector<std::vector<std::string>> predictions(const std::string& text) {
        const TemporaryFolder folder;
        const auto rows = open(text);
        write_predictions(folder / "p.csv", model, predict_all(model.network, rows->dataset(model)), rows.get());
        std::vector<std::vector<std::string>> cells;
        std::istringstream file(folder.read("p.csv"));
        for (std::string line; std::getline(file, line);) {
            std::istringstream row(line);
            cells.emplace_back();
            for (std::string cell; std::getline(row, cell, ',');) cells.back().push_back(cell);
        }
        return cells;
    }

    std::string warnings;
    std::unique_ptr<DataSource> source;
    Model model;
    Dataset data;
};

/// A header, and what `row` makes of each number below `count`.
template <class Row>
std::string table_of(const std::string& header, int count, const Row& row) {
    std::string text = header + '\n';
    for (int number = 0; number < count; ++number) text += row(number) + '\n';
    return text;
}

/// The price is 1000 for each unit of size, and 50,000 more in Ely. The grade is the size's.
std::string houses() {
    return table_of("size,town,price,grade", 200, [](int house) {
        const int size = 50 + house * 37 % 100;
        const bool is_in_ely = house % 3 == 0;
        return fmt::format("{},{},{},{}", size, is_in_ely ? "Ely" : "Rye", size * 1000 + (is_in_ely ? 50'000 : 0),
                           size < 100 ? "small" : "large");
    });
}

Blueprint described(const char* text) { return Blueprint::from_JSON(parse_JSON(text)); }

}  // namespace

TEST_CASE("Scaling, encoding and imputation are fitted to the training rows alone") {
    const Fitted fitted("x,colour,y\n1,red,10\n3,red,30\n,blue,30\nNA,red,10\n102,green,1020\n",
                        {.target = "y", .task = Task::Regression}, {0, 1, 2, 3});
    // The scaled x, whether it is missing, red and blue.
    CHECK(fitted.data.inputs[0].values.to_vector<float>() ==
          Values{-1, 0, 1, 0, 1, 0, 1, 0, 0, 1, 0, 1, 0, 1, 1, 0, 100, 0, 0.75, 0.25});
    CHECK(fitted.data.targets.to_vector<float>() == Values{-1, 1, 1, -1, 100});
    CHECK(in_target_units(fitted.model, fitted.data.targets).to_vector<float>() == Values{10, 30, 30, 10, 1020});
    CHECK(fitted.warnings.empty());
}

TEST_CASE("New rows are matched by name, and may hold unseen text and new gaps") {
    Fitted fitted("x,same,sold,y\n1,7,TRUE,0.5\n3,7,FALSE,1.5\n", {.target = "y"});
    CHECK(fitted.inputs_of("note;sold;same;x\nnew;True;8;2,5\n") == Values{0.5, 0, 0, 1});
    CHECK(fitted.warnings.empty());
    CHECK(fitted.inputs_of("x,same,sold\n,7,maybe\n") == Values{0, 0, 0.5, 0.5});
    CHECK_THAT(fitted.warnings, mentions("new.csv: line 2: 'maybe' in the column 'sold' was not seen in training"));
    CHECK_THROWS_WITH(fitted.open("x,same,sld\n1,7,TRUE\n"),
                      mentions("new.csv: line 1: the model needs the column 'sold', which the file lacks"));
    CHECK_THROWS_WITH(fitted.open("x,same,sold\nbig,7,TRUE\n"), mentions("line 2: 'big' in the column 'x'"));
    CHECK_THROWS_WITH(fitted.open("x,same,sold\n1,7,TRUE\n", Targets::Required), mentions("needs the column 'y'"));
}

TEST_CASE("The target's cells decide the task, unless an option or a loss does") {
    const auto classes = [](const char* cells, const TableOptions& options, const Blueprint& blueprint = {}) {
        const std::string text = table_of("x,y", 6, [&](int row) { return fmt::format("{},{}", row, cells[row]); });
        return Names(Fitted(text, options, {}, blueprint).model.classes);
    };
    CHECK(classes("baabab", {.target = "y"}) == Names{"a", "b"});
    CHECK(classes("110101", {.target = "y"}) == Names{"0", "1"});
    CHECK(classes("123456", {.target = "y"}).empty());
    CHECK(classes("110101", {.target = "y", .task = Task::Regression}).empty());
    CHECK(classes("123456", {.target = "y", .task = Task::Classification}).size() == 6);
    CHECK(classes("110101", {}, described(R"({"inputs": {"x": "auto"}, "layers": [{"type": "dense", "units": "auto"}],
                                              "data": {"target": "y"}, "training": {"loss": "mae"}})"))
              .empty());
    CHECK(Fitted("x,y\n1,10\n2,9\n3,9\n4,10\n", {.target = "y"}).source->sample_classes() == Samples{1, 0, 0, 1});
}

TEST_CASE("Columns that cannot help are left out, with a warning") {
    const int rows = GENERATE(30, 1500);  // In a long table, the names are not even read.
    const std::string text = table_of("Id,year,name,blank,zip,secret,y", rows, [](int row) {
        return fmt::format("{0},{1},house {0},,{2},1,{0}.5", row + 1, 1990 + row, 100 + row % 3);
    });
    const Fitted fitted(text, {.target = "y", .ignore = "secret", .categorical = "zip"});
    CHECK(fitted.data.inputs[0].values.shape == Shape{rows, 4});  // The year, and three codes.
    CHECK(fitted.source->summary() == "Predicting 'y' (a value) from 2 columns: 1 of numbers and 1 of categories");
    CHECK_THAT(fitted.warnings, mentions("'Id' numbers the rows, so it is left out") && mentions("'year' counts") &&
                                    mentions("'name' has different text") && mentions("'blank' is empty"));
}

TEST_CASE("Rows without a target are left out of training but not of prediction") {
    const std::string text = "x,y\n1,0.5\n2,\n3,1.5\n";
    Fitted fitted(text, {.target = "y"});
    CHECK(fitted.source->size() == 2);
    CHECK(fitted.source->label(1) == "line 4");
    CHECK_THAT(fitted.warnings, mentions("line 3: a target is missing; 1 of 3 samples"));
    CHECK(fitted.open(text)->size() == 3);
}

TEST_CASE("A table that cannot be learnt from is refused with the remedy") {
    const auto [text, options, message] = GENERATE(table<std::string, TableOptions, std::string>({
        {"x,y\n1,2\n", {}, "name the column to predict with --target"},
        {"x,price\n1,2\n", {.target = "prize"}, "did you mean 'price'?"},
        {"x,y\n1,2\n", {.target = "y", .ignore = "z"}, "unknown column 'z'"},
        {"x,y\n1,2\n", {.target = "y", .ignore = "y"}, "both a target and ignored"},
        {"x,y\n", {.target = "y"}, "no rows below the header"},
        {"x,y\n1,\n", {.target = "y"}, "empty in every row"},
        {"x,y\n1,a\n2,a\n", {.target = "y"}, "leaves nothing to learn"},
        {"y\n1\n2\n", {.target = "y"}, "no column is left"},
        {"x,y\n1,caf\xE9\n2,tea\n", {.target = "y"}, "line 2: the text is not in UTF-8"},
        {"x,y\n1,2\n", {.target = "y", .horizon = 2}, "a horizon needs a window"},
        {"y\n1\n2\n", {.target = "y", .window = 2}, "a sample takes 3 rows, and there are only 2"},
        {"day,y\n2024-01-02,1\n2024-01-01,2\n", {.target = "y", .window = 1}, "line 3: '2024-01-01'"},
        {"day,y\n1/2/2024,1\n12/31/2023,2\n", {.target = "y", .window = 1}, "line 3: '12/31/2023'"},
        {table_of("x,y", 30, [](int) { return std::string("a,2"); }) + "Total,60\n",
         {.target = "y"},
         "line 32: the row holds the total"},
        {table_of("x,y", 12, [](int) { return std::string("a,2"); }) + ",24\nSource: a survey,\n",
         {.target = "y"},
         "line 14: the row holds the total"},
        {"x,y\na,2\nb,7\nGrand total,9\n", {.target = "y"}, "line 4: the row holds the total"},
        {"x,y\na,2\nb,7\nc,1\nAverage:,3.33\n", {.target = "y"}, "line 5: the row holds the averages"},
        {"x,y\na,2\nb,7\nMax,7\nMean,4.5\n", {.target = "y"}, "line 5: the row holds the averages"},
        {table_of("x,a,y", 12, [](int row) { return fmt::format("n,{},{}", row * row, 100 * row); }) +
             "Average,42.17,550\n",
         {.target = "y", .ignore = "x"},
         "line 14: the row holds the averages"},
        {"x,kind,y\n-,-,-\n1,a,b\n2,b,a\n", {.target = "y"}, "line 2: the row below the header holds units"},
        {"x,kind,y\n[m],,[-]\n1,a,2\n2,b,3\n", {.target = "y"}, "line 2: the row below the header holds units"},
    }));
    CHECK_THROWS_WITH(Fitted(text, options), mentions("t.csv: ") && mentions(message));
}

TEST_CASE("A sample is not taken for a summary or for units") {
    const std::string text =
        GENERATE(std::string("grade,y\nAverage,2\nGood,6\nAverage,4\n"), std::string("x,y\nAverage,9\na,2\nb,6\n"),
                 std::string("x,a,y\n(5),(2),(7)\n1,2,3\n"), std::string("x,a,y\nred,-,-\nblue,2,3\nred,4,1\n"),
                 table_of("x,y", 15, [](int row) { return fmt::format("{},{}", row % 5, row % 3); }) + "2,1\n");
    CHECK_NOTHROW(Fitted(text, {.target = "y", .task = Task::Regression}));
}

TEST_CASE("A class that the model lacks is named") {
    Fitted fitted("x,y\n1,a\n2,b\n", {.target = "y"});
    CHECK_THROWS_WITH(fitted.open("x,y\n1,a\n2,c\n", Targets::Required)->dataset(fitted.model),
                      mentions("line 3: 'c' in the column 'y' is not one of the model's 2 classes"));
}

TEST_CASE("A model answers raw rows in the target's units", "[device]") {
    Fitted fitted(houses(), {.target = "price", .ignore = "grade"});
    fitted.train();
    const auto cells = fitted.predictions("town,size\nEly,80\nRye,120\n");
    REQUIRE(cells.size() == 3);
    CHECK(cells[0] == Names{"prediction"});
    CHECK(std::stod(cells[1][0]) == Approx(130'000).epsilon(0.02));
    CHECK(std::stod(cells[2][0]) == Approx(120'000).epsilon(0.02));
}

TEST_CASE("Several targets may mix values and classes", "[device]") {
    Fitted fitted(houses(), {.target = {"grade", "price"}});
    fitted.train();
    const auto cells = fitted.predictions("town,size\nEly,60\n");
    CHECK(cells.at(0) ==
          Names{"prediction_grade", "prediction_price", "probability_grade_large", "probability_grade_small"});
    CHECK(cells.at(1).at(0) == "small");
    CHECK(std::stod(cells[1].at(1)) == Approx(110'000).epsilon(0.05));
    CHECK(std::stod(cells[1].at(3)) > 0.9);
}

TEST_CASE("One logit chooses between a table's two classes", "[device]") {
    Fitted fitted(houses(), {}, {}, described(R"({
        "inputs": {"row": "auto"}, "layers": [{"type": "dense", "units": "auto"}],
        "data": {"target": "grade", "ignore": "price"},
        "training": {"loss": "binary_cross_entropy", "optimizer": {"type": "adam", "learning_rate": 0.1}}})"));
    fitted.train();
    const auto cells = fitted.predictions("town,size\nEly,60\nEly,140\n");
    CHECK(cells.at(0) == Names{"prediction", "probability"});
    CHECK(cells.at(1).at(0) == "small");
    CHECK(cells.at(2).at(0) == "large");

    RowPredictor row(fitted.model);
    row.set("town", "Ely");
    row.set("size", 55);
    const RowPredictor::Prediction said = row.predict().front();
    CHECK(said.label == "small");
    CHECK(said.value > 0.5);
    CHECK(said.probabilities[0] + said.probabilities[1] == Approx(1));
}

TEST_CASE("The default description is written out, and builds the same model") {
    const Fitted fitted(houses(), {.target = "grade", .ignore = "price"});
    Blueprint blueprint;
    complete(blueprint, *fitted.source);
    const TemporaryFolder folder;
    save_description(folder / "net.json", blueprint);
    CHECK_THAT(folder.read("net.json"),
               mentions("\n    {\"type\": \"dense\", \"name\": \"head\", \"units\": \"auto\"}"));

    const Fitted again(houses(), {}, {}, load_blueprint(folder / "net.json"));
    CHECK(again.model.network.to_JSON() == fitted.model.network.to_JSON());
    CHECK(bytes_of(again.data.inputs[0].values) == bytes_of(fitted.data.inputs[0].values));
    CHECK_THROWS_WITH(load_model(folder / "net.json"), mentions("only training data can settle"));
}

TEST_CASE("A time series becomes windows, each with the rows after it as targets") {
    // The first sample spans 1, 3, 1, 3, which alone are fitted to.
    Fitted fitted("y\n1\n3\n1\n3\n12\n", {.target = "y", .window = 2, .horizon = 2}, {0});
    CHECK(fitted.source->in_time_order());
    CHECK(fitted.source->overlap() == 1);
    CHECK(to_string(fitted.data.inputs[0].values.shape) == "[2, 2, 1]");
    CHECK(fitted.data.inputs[0].values.to_vector<float>() == Values{-1, 1, 1, -1});
    CHECK(fitted.data.targets.to_vector<float>() == Values{-1, 1, 1, 10});
}

TEST_CASE("A series may write its days or its months first, and they are no input") {
    const std::string text = GENERATE("day,y\n31.01.2024,1\n01.02.2024,2\n", "day,y\n1/31/2024,1\n2/1/2024 9:30,2\n");
    CHECK(to_string(Fitted(text, {.target = "y", .window = 1}).data.inputs[0].values.shape) == "[1, 1, 1]");
}

TEST_CASE("Dates are read in their common forms") {
    constexpr double last_of_2025 = 1'767'139'200;
    for (const char* text : {"2025-12-31", "20251231", "2025/12/31 00:00", "2025-Dec-31"})
        CHECK(time_in(text, DateOrder::YearFirst) == last_of_2025);
    for (const char* text : {"31.12.2025", "31-Dec-25", "Wed, 31st December 2025", "Dec 31, 2025 12:00 AM"})
        CHECK(time_in(text, DateOrder::DayFirst) == last_of_2025);
    CHECK(time_in("12/31/25 1:30 pm", DateOrder::MonthFirst) == last_of_2025 + 13.5 * 3600);
    CHECK(time_in("2025-12-31T00:01:02.5Z", DateOrder::YearFirst) == last_of_2025 + 62.5);
    for (const char* text : {"", "May", "2025-02-30", "1.2", "room 2025", "9:30", ":", "2025-Q5", "99999999999"})
        CHECK(time_in(text, DateOrder::YearFirst) == std::nullopt);
}

TEST_CASE("A series must run forward, in training and after it, and its dates are no input") {
    const auto [name, first, second] = GENERATE(table<std::string, std::string, std::string>({
        {"day", "2025-12-30", "2025-12-31"},
        {"day", "12/30/25", "12/31/25"},
        {"day", "30-Nov-2025", "01-Dec-2025"},
        {"day", "\"Nov 30, 2025\"", "\"Dec 01, 2025\""},
        {"day", "19991231", "20251231"},
        {"at", "2025-12-31 09:00", "2025-12-31 11:00"},
        {"month", "2025-11", "2025-12"},
        {"month", "202511", "202512"},
        {"quarter", "2025-Q3", "2025-Q4"},
        {"year", "2024", "2025"},
    }));
    CAPTURE(first);
    const std::string backward = fmt::format("{},y\n{},1\n{},2\n", name, second, first);
    Fitted fitted(fmt::format("{},y\n{},1\n{},2\n", name, first, second), {.target = "y", .window = 1});
    CHECK(to_string(fitted.data.inputs[0].values.shape) == "[1, 1, 1]");
    CHECK(fitted.warnings.empty());
    CHECK_THROWS_WITH(Fitted(backward, {.target = "y", .window = 1}), mentions("oldest to newest"));

    TableEncoding& encoding = fitted.model.preprocessing.value().table.value();
    encoding = TableEncoding::from_JSON(encoding.to_JSON());
    for (const Targets targets : {Targets::Ignored, Targets::Required})
        CHECK_THROWS_WITH(fitted.open(backward, targets), mentions("line 3: ") && mentions("oldest to newest"));
    CHECK(fitted.open("y\n1\n")->size() == 1);
    CHECK_THAT(fitted.warnings, mentions("unchecked"));
}

TEST_CASE("A series with uneven steps, or without dates, brings a warning") {
    const auto warnings = [](const Names& days) {
        const auto row = [&](int number) { return fmt::format("{},{}.5", days.at(number), number); };
        return Fitted(table_of("day,y", 4, row), {.target = "y", .window = 1}).warnings;
    };
    CHECK_THAT(warnings({"2025-01-01", "2025-01-01", "2025-01-02", "2025-01-02"}),
               mentions("line 3: '2025-01-01' in the column 'day' repeats"));
    CHECK_THAT(warnings({"2025-01-01", "2025-01-02", "2025-02-01", "2025-02-02"}),
               mentions("line 4: '2025-02-01' in the column 'day' follows a gap of 30"));
    CHECK_THAT(warnings({"one", "two", "three", "four"}), mentions("unchecked"));
    CHECK(warnings({"2025-01-02", "2025-01-03", "2025-01-06", "2025-01-07"}).empty());
    CHECK(warnings({"11/01/2024", "12/01/2024", "01/01/2025", "02/01/2025"}).empty());
}

TEST_CASE("Blank targets at the end of a series are no history") {
    Fitted fitted("y\n1\n3\n1\n3\n", {.target = "y", .window = 2});
    const auto rows = fitted.open("y\n1\nNA\n3\nNA\nNA\n");
    REQUIRE(rows->size() == 2);
    CHECK(rows->label(1) == "line 4");
    CHECK_THAT(fitted.warnings, mentions("line 3: a target is blank") && mentions("line 5: the targets are blank"));
}

TEST_CASE("An empty row among those to predict is named") {
    Fitted fitted("x,z,y\n1,1,0.5\n3,2,1.5\n", {.target = "y"});
    CHECK(fitted.open("x,z,note\n1,1,\"a\nb\"\n2,2,\n,,\n\n")->size() == 2);
    CHECK(fitted.warnings.empty());
    CHECK(fitted.open("x,z\n1,1\n,\n2,2\n")->size() == 2);
    CHECK_THAT(fitted.warnings, mentions("line 3: empty rows get no prediction"));
}

TEST_CASE("Columns that give away the order of the rows, or have no name, are reported") {
    const std::string text = table_of("id,customerid,ticket,paid,,y", 30, [](int row) {
        return fmt::format("{},{},{},{},a,{}.5", (row < 15 ? 1'000'000'000 : 2'000'000'000) + row, row * 7 % 30,
                           900 - row * row, row * 11 % 30, row);
    });
    CHECK_THAT(Fitted(text, {.target = "y"}).warnings,
               mentions("'id' numbers the rows") && mentions("'customerid' numbers the rows") &&
                   mentions("'ticket' counts up or down") && !mentions("'paid'") && mentions("column 5 has no name"));
}

TEST_CASE("Spellings of one category are one") {
    const Fitted fitted("sold,code,y\nyes,a,0\nYES,A,0.0\nyes,a,1.0\nno,a,1\n",
                        {.target = "y", .task = Task::Classification});
    CHECK(Names(fitted.model.classes) == Names{"0", "1"});
    CHECK(fitted.source->sample_classes() == Samples{0, 0, 1, 1});
    const TableEncoding& encoding = fitted.model.preprocessing.value().table.value();
    CHECK(encoding.inputs.at(0).categories == Names{"yes", "no"});
    CHECK(encoding.inputs.at(1).categories == Names{"a", "A"});
    CHECK_THAT(fitted.warnings, mentions("'YES' counts as 'yes'"));
}

TEST_CASE("Options that contradict a model are refused") {
    const Blueprint trained = Blueprint::of(Fitted(houses(), {.target = "price", .ignore = "grade"}).model);
    const auto open = [&](const TableOptions& options) { return Fitted(houses(), options, {}, trained).data.size(); };
    CHECK_THROWS_WITH(open({.ignore = "town"}), mentions("needs the column 'town'"));
    CHECK_THROWS_WITH(open({.categorical = "size"}), mentions("'size' as numbers"));
    CHECK_THROWS_WITH(open({.categorical = "grade"}), mentions("no input 'grade'"));
    CHECK_THROWS_WITH(open({.task = Task::Classification}), mentions("loss takes 'price' as a value"));
    CHECK(open({.ignore = "grade", .categorical = "town", .task = Task::Regression}) == 200);
}

TEST_CASE("A forecast goes on beyond the last row", "[device]") {
    const auto level = [](int day) { return 100 + day + 20 * std::sin(day / 2.0); };
    const std::string text = table_of("level", 300, [&](int day) { return fmt::format("{:.2f}", level(day)); });
    Fitted fitted(text, {.target = "level", .window = 12, .horizon = 2});
    fitted.train();
    const auto cells = fitted.predictions(text);
    REQUIRE(cells.size() == 1 + 289);
    CHECK(cells[0] == Names{"after", "prediction_level_1", "prediction_level_2"});
    CHECK(cells.back().at(0) == "line 301");
    CHECK(std::stod(cells.back().at(1)) == Approx(level(300)).margin(4));
    CHECK(std::stod(cells.back().at(2)) == Approx(level(301)).margin(4));
}

TEST_CASE("A table's text stays text in its predictions") {
    Fitted fitted("x,=y,z\n1,=1+1,0.5\n2,@A1,1.5\n", {.target = {"=y", "z"}});
    const auto cells = fitted.predictions("x\n1\n");
    CHECK(cells.at(0).at(0) == "prediction_=y");
    CHECK((cells.at(1).at(0) == "'=1+1" || cells[1][0] == "'@A1"));
}

TEST_CASE("A table is known by its extension or its target, and may be gzipped") {
    const TemporaryFolder folder;
    write_gzip(folder / "houses.CSV.gz", houses());
    CHECK_THROWS_WITH(open_data(folder / "houses.CSV.gz"), mentions("--target"));
    CHECK(open_data(folder / "houses.CSV.gz", {}, {.table = {.target = "price"}})->size() == 200);
    CHECK(open_data(folder.write("export", houses()), {}, {.table = {.target = "price"}})->size() == 200);
}

TEST_CASE("A RowPredictor says of a row what the file of predictions does", "[device]") {
    const std::string text = table_of("size,town,zone,price,grade,band", 60, [](int house) {
        return fmt::format("{},{},{},{},{},{}", house == 7 ? "" : std::to_string(50 + house * 37 % 100),
                           house % 3 == 0 ? "Ely" : "Rye", house % 2, 1000 * house * house,
                           house % 5 < 2 ? "small" : "large", "ABC"[house % 7 % 3]);
    });
    Fitted fitted(text, {.target = {"price", "grade", "band"}, .categorical = {"zone"}});
    const auto file = fitted.predictions("size,town,zone\n120.5,Ely,1\n,rye,0\n80,Hove,0\n");

    RowPredictor row(fitted.model);
    const auto check_against = [&](const std::vector<std::string>& cells) {
        const auto cell = [&](const std::string& heading) {
            return cells.at(std::ranges::find(file[0], heading) - file[0].begin());
        };
        const auto predictions = row.predict();
        REQUIRE(predictions.size() == 3);
        for (const RowPredictor::Prediction& said : predictions) {
            const std::string expected = cell("prediction_" + said.target);
            if (said.classes.empty())
                CHECK(said.value == Approx(std::stod(expected)).epsilon(1e-4));
            else
                CHECK(said.label == expected);
            for (size_t i = 0; i < said.classes.size(); ++i) {
                if (said.classes[i] == said.label) CHECK(said.value == said.probabilities[i]);
                const std::string heading = fmt::format("probability_{}_{}", said.target, said.classes[i]);
                CHECK(said.probabilities[i] == Approx(std::stod(cell(heading))).epsilon(1e-4));
            }
        }
    };

    row.set("size", 120.5);
    CHECK(row.set("town", "Ely"));
    CHECK_THROWS_WITH(row.predict(), mentions("'zone' has not been set"));
    CHECK(row.set("zone", 1));
    check_against(file[1]);

    row.set("size", "NA");
    CHECK(row.set("town", "rye"));
    CHECK(row.set("zone", "0.0"));
    check_against(file[2]);

    row.set("size", "80");
    CHECK_FALSE(row.set("town", "Hove"));
    CHECK_THROWS_WITH(row.set("sise", 1), mentions("'sise'") && mentions("'size'"));
    CHECK_THROWS_WITH(row.set("size", "big"), mentions("takes numbers, not 'big'"));
    CHECK_THROWS_WITH(row.set("size", 1e300), mentions("finite"));
    check_against(file[3]);
}

TEST_CASE("A long file of predictions has each row once, in order") {
    const TemporaryFolder folder;
    const Model model{Network({1}, {Dense{.units = 40}}, execution())};
    constexpr Index samples = 9000;
    const Tensor outputs = Tensor::zeros({samples, 40});
    for (Index i = 0; i < samples; ++i) outputs.values<float>()[40 * i] = static_cast<float>(i);
    const ThreadCount threads(2);
    write_predictions(folder / "p.csv", model, outputs);

    std::istringstream file(folder.read("p.csv"));
    Index in_place = 0;
    for (std::string line; std::getline(file, line);) in_place += line.starts_with(fmt::format("{},0,", in_place));
    CHECK(in_place == samples);
    CHECK(std::ranges::count(file.str(), '\n') == samples + 1);
}

}  // namespace lamina::test
