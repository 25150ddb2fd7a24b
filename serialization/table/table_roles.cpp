#include <lamina/framework/core/fail.h>
#include <lamina/framework/core/spelling.h>
#include <lamina/serialization/table/cell.h>
#include <lamina/serialization/table/column_checks.h>
#include <lamina/serialization/table/summary_rows.h>
#include <lamina/serialization/table/table_roles.h>
#include <lamina/serialization/table/time_order.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <unordered_set>

namespace lamina {
namespace {

using Kind = CsvRequest::Kind;
using Task = Blueprint::Task;

bool holds(const Names& names, const std::string& name) { return std::ranges::find(names, name) != names.end(); }

template <class Column>
Names names_of(const std::vector<Column>& columns) {
    Names names;
    for (const Column& column : columns) names.push_back(column.name);
    return names;
}

void require_column(const CsvHeader& header, const std::string& name) {
    constexpr size_t most_shown = 8;
    if (holds(header.names, name)) return;
    Names present;
    for (const std::string& other : header.names)
        if (present.size() < most_shown) present.push_back(shown(other));
    fail("line {}: the model needs the column {}, which the file lacks; its header {} {}", header.line, shown(name),
         header.names.size() > most_shown ? "starts with" : "has", join(present));
}

class RoleReader {
public:
    RoleReader(const Blueprint& blueprint, const DataOptions& options)
        : blueprint_(blueprint), wanted_(options.targets), warn_(options.warn) {
        options_ = within(blueprint.origin, [&] { return options.table.over(blueprint.data_settings()); });
        if (blueprint.preprocessing && blueprint.preprocessing->table)
            adopt(*blueprint.preprocessing->table);
        else if (blueprint.preprocessing || wanted_ == Targets::Ignored)
            fail("the model was not trained on a table, so it has no columns; give it data of the kind it knows");
        else
            encoding_ = {.window = options_.window, .horizon = std::max<Index>(options_.horizon, 1)};
        if (options_.horizon > 0 && encoding_.window == 0) fail("a horizon needs a window of rows; add --window N");
        if (keeps_inputs_) refuse_other_inputs(options.table);
        if (!options.labels.empty()) fail("a table holds its own targets; name their column with --target");
    }

    RoledTable read(ByteReader bytes) && {
        Names expected = names_of(encoding_.inputs);
        for (const Names& named : {options_.target, options_.ignore, options_.categorical})
            expected.insert(expected.end(), named.begin(), named.end());
        if (!encoding_.dates.empty()) expected.push_back(encoding_.dates);
        CsvFile file(std::move(bytes), expected);
        check_encoding(file.header());
        const CsvRequest request = request_for(file);
        Table table = std::move(file).read(request);
        if (table.rows() == 0) fail("there are no rows below the header");
        check_for_summaries(table);
        if (wanted_ == Targets::Ignored && encoding_.window == 0) warn_of_empty_rows(table);

        if (!keeps_targets_) choose_targets(table);
        if (encoding_.window > 0) check_dates(table);
        if (!keeps_inputs_) choose_inputs(table);
        for (const Names& used : {names_of(encoding_.inputs), has_targets_ ? options_.target : Names()})
            for (const std::string& name : used) check_encoding(table, table.position_of(name));
        return {std::move(table), options_, encoding_, keeps_inputs_, keeps_targets_, has_targets_};
    }

private:
    void warn(const std::string& finding) const {
        if (warn_) warn_(finding);
    }

    /// A new target, or a new head, leaves the inputs as they were.
    void adopt(const TableEncoding& stored) {
        encoding_ = stored;
        keeps_inputs_ = true;
        if (options_.target.empty()) options_.target = names_of(stored.targets);
        keeps_targets_ = options_.target == names_of(stored.targets) && !blueprint_.leaves_outputs_open();
        if (options_.window > 0 && options_.window != stored.window)
            fail("the model has a window of {} rows, not {}; train a new one", stored.window, options_.window);
        if (options_.horizon > 0 && options_.horizon != stored.horizon && keeps_targets_)
            fail("the model has a horizon of {} rows, not {}; train a new one", stored.horizon, options_.horizon);
        if (options_.horizon > 0) encoding_.horizon = options_.horizon;
    }

    /// A trained model's inputs are settled. Its own description may name columns that it has left out.
    void refuse_other_inputs(const TableOptions& given) const {
        for (const TableEncoding::Input& input : encoding_.inputs) {
            if (holds(options_.ignore, input.name))
                fail("the model needs the column {}; to ignore it, train a new one", shown(input.name));
            if (holds(options_.categorical, input.name) && !input.is_text())
                fail("the model reads the column {} as numbers; to make it categorical, train a new one",
                     shown(input.name));
        }
        for (const std::string& name : given.categorical)
            if (!holds(names_of(encoding_.inputs), name) && !holds(options_.target, name))
                fail("the model has no input {}; to add it as categorical, train a new one", shown(name));
    }

    [[nodiscard]] Task asked_task(size_t target) const {
        if (options_.task == TableOptions::Task::Classification || holds(options_.categorical, options_.target[target]))
            return Task::Classes;
        return options_.task == TableOptions::Task::Regression ? Task::Values : Task::Unknown;
    }

    /// The description's losses decide, and the options must agree with them.
    [[nodiscard]] Task task_of_target(size_t target) const {
        const size_t losses = blueprint_.training ? blueprint_.training->loss.size() : 0;
        if (losses > 1 && losses != options_.target.size())
            fail("the model has {} losses; name a target for each, in their order", losses);
        const Task asked = asked_task(target);
        if (!blueprint_.training || losses == 0) return asked;
        const Task task = task_of(blueprint_.training->loss[losses > 1 ? target : 0]);
        if (asked != Task::Unknown && (asked == Task::Values) != (task == Task::Values))
            fail("the model's loss takes {} as {}, against --task or --categorical; leave that out, or change the loss",
                 shown(options_.target[target]), task == Task::Values ? "a value" : "classes");
        return task;
    }

    [[nodiscard]] Kind kind_of_target(size_t target) const {
        const Task task = task_of_target(target);
        if (keeps_targets_) return encoding_.targets[target].classes.empty() ? Kind::Numbers : Kind::Text;
        if (task == Task::Unknown) return Kind::Inferred;
        return task == Task::Values ? Kind::Numbers : Kind::Text;
    }

    CsvRequest request_for(const CsvFile& file) {
        const Names header = file.header().names;
        if (options_.target.empty())
            fail("name the column to predict with --target; the header on line {} ends in {}", file.header().line,
                 shown(header.back()));
        has_targets_ = !keeps_targets_ || wanted_ == Targets::Required ||
                       (wanted_ == Targets::IfPresent && holds(header, options_.target.front()));

        CsvRequest request{.decimal = std::array<char, 3>{0, '.', ','}.at(static_cast<size_t>(options_.decimal)),
                           .usual_decimal = encoding_.decimal[0]};
        if (has_targets_) request_targets(request, file);
        if (keeps_inputs_)
            request_known_inputs(request, file.header());
        else
            request_other_columns(request, file);
        return request;
    }

    void request_targets(CsvRequest& request, const CsvFile& file) const {
        for (size_t target = 0; target < options_.target.size(); ++target) {
            const std::string& name = options_.target[target];
            if (name.empty() || std::ranges::count(options_.target, name) > 1)
                fail("name each target once, not {}", shown(name));
            if (holds(options_.ignore, name)) fail("{} is both a target and ignored; choose one", shown(name));
            if (keeps_targets_) require_column(file.header(), name);
            std::ignore = file.field_of(name);
            request.columns.push_back({name, kind_of_target(target)});
        }
    }

    void request_known_inputs(CsvRequest& request, const CsvHeader& header) const {
        std::unordered_set<std::string> requested;
        for (const CsvRequest::Column& target : request.columns) requested.insert(target.name);
        for (const TableEncoding::Input& input : encoding_.inputs) {
            if (encoding_.window == 0 && holds(options_.target, input.name))
                fail("{} is one of the model's inputs, so it cannot be its target", shown(input.name));
            require_column(header, input.name);
            if (requested.insert(input.name).second)
                request.columns.push_back({input.name, input.is_text() ? Kind::Text : Kind::Numbers});
        }
        const std::string& dates = encoding_.dates;
        if (!dates.empty() && holds(header.names, dates) && !holds(options_.ignore, dates) &&
            !requested.contains(dates))
            request.columns.push_back({dates, Kind::Text});
    }

    void request_other_columns(CsvRequest& request, const CsvFile& file) const {
        const Names header = file.header().names;
        for (const size_t field : file.unnamed_fields())
            warn(fmt::format("line {}: column {} has no name, so it is left out; name it to use it", file.header().line,
                             field + 1));
        for (const Names& named : {options_.ignore, options_.categorical})
            for (const std::string& name : named)
                if (!holds(header, name)) fail("{}", unknown_name_message("column", name, header));
        for (const std::string& name : header) {
            if (name.empty() || holds(options_.ignore, name) || holds(options_.target, name)) continue;
            if (holds(options_.categorical, name))
                request.columns.push_back({name, Kind::Text});
            else  // A series' dates must be read, to check their order.
                request.columns.push_back({.name = name, .may_stay_unread = encoding_.window == 0});
        }
    }

    void warn_of_empty_rows(const Table& table) const {
        if (table.first_empty_line > 0 && table.first_empty_line < table.line(table.rows() - 1))
            warn(fmt::format("line {}: empty rows get no prediction, so those below are out of line with the file",
                             table.first_empty_line));
    }

    /// Text is preferred to numbers, which may be only the years of the dates.
    void choose_dates(const Table& table) {
        for (const bool is_text : {true, false})
            for (size_t column = options_.target.size(); column < table.columns.size(); ++column)
                if (encoding_.dates.empty() && table.columns[column].is_text == is_text && holds_dates(table, column))
                    encoding_.dates = table.columns[column].name;
        if (encoding_.dates.empty())
            warn("no column of dates is recognised, so the order of the rows is unchecked; the oldest must come first");
    }

    void check_dates(const Table& table) {
        if (!keeps_inputs_) choose_dates(table);
        if (encoding_.dates.empty()) return;
        if (holds(names_of(table.columns), encoding_.dates))
            check_time_order(table, table.position_of(encoding_.dates), [&](const std::string& text) { warn(text); });
        else
            warn(fmt::format("without the column {}, the order of the rows is unchecked", shown(encoding_.dates)));
    }

    TableEncoding::Target choose_target(Table& table, size_t target) const {
        const Table::Column& column = table.columns[target];
        if (is_empty(table, target)) fail("the target {} is empty in every row", shown(column.name));
        Task task = task_of_target(target);
        if (task == Task::Unknown) {
            const bool has_classes = column.is_text || (encoding_.window == 0 && numbers_classes(table, target));
            task = has_classes ? Task::Classes : Task::Values;
            if (column.is_text && names_rows(table, target))
                fail(
                    "the target {} has {} different texts, such as {}, in {} rows; write it as plain numbers, or add "
                    "--task classification",
                    shown(column.name), column.categories.size(), shown(column.categories.front()), table.rows());
        }
        if (task == Task::Values) return {.name = column.name};

        table.treat_as_text(target);
        const bool is_named = options_.target.size() == 1 && !blueprint_.classes.empty();
        if (!is_named) merge_spellings(table, target, warn_);
        const Names classes = is_named ? Names(blueprint_.classes) : sorted_classes(column);
        if (classes.size() < 2)
            fail("the target {} is {} in every row, which leaves nothing to learn", shown(column.name),
                 shown(classes.front()));
        if (task == Task::YesOrNo && classes.size() > 2)
            fail("the target {} has {} classes, and binary_cross_entropy takes two; use cross_entropy",
                 shown(column.name), classes.size());
        if (encoding_.horizon > 1) fail("the target {} has classes, so its horizon must be 1", shown(column.name));
        return {.name = column.name, .classes = classes, .is_logit = task == Task::YesOrNo};
    }

    /// The targets are the table's first columns.
    void choose_targets(Table& table) {
        encoding_.targets.clear();
        encoding_.outputs.clear();
        for (size_t target = 0; target < options_.target.size(); ++target)
            encoding_.targets.push_back(choose_target(table, target));

        const bool needs_outputs =
            options_.target.size() > 1 && std::ranges::any_of(encoding_.targets, &TableEncoding::Target::has_scores);
        if (blueprint_.training && blueprint_.training->loss.size() > 1) {
            for (const OutputLoss& loss : blueprint_.training->loss) encoding_.outputs.push_back(loss.output);
        } else if (needs_outputs) {
            if (blueprint_.description) fail("several targets with classes need an output and a loss each");
            for (const std::string& name : options_.target) encoding_.outputs.push_back("predicted_" + name);
        }
    }

    /// In a time series, the targets' past is an input too.
    void choose_inputs(Table& table) {
        const size_t targets = options_.target.size();
        for (size_t column = encoding_.window > 0 ? 0 : targets; column < table.columns.size(); ++column) {
            if (column >= targets && !is_useful(table, column)) continue;
            if (column >= targets) merge_spellings(table, column, warn_);
            encoding_.inputs.push_back({.name = table.columns[column].name});
        }
        if (encoding_.inputs.empty())
            fail("no column is left to predict {} from; for a time series, add --window N",
                 shown(options_.target.front()));
        if (table.decimal != 0) encoding_.decimal = table.decimal;
    }

    [[nodiscard]] bool is_useful(const Table& table, size_t column) const {
        const std::string& name = table.columns[column].name;
        const auto report = [&](std::string_view finding) {
            warn(fmt::format("the column {} {}", shown(name), finding));
        };
        if (!table.columns[column].is_unread && is_empty(table, column)) {
            report("is empty, so it is left out");
            return false;
        }
        // A forecast is of times that training never saw.
        if (encoding_.window > 0 && (holds_dates(table, column) || counts_rows(table, column))) return false;
        if (!table.columns[column].is_text) {
            // In a file that is sorted by its target, such a column would give the answer away.
            if (identifies_rows(table, column)) {
                report("numbers the rows, so it is left out; rename it if it is a measurement");
                return false;
            }
            if (orders_rows(table, column))
                report("counts up or down with the rows; unless their order matters, add it to --ignore");
            return true;
        }
        if (!names_rows(table, column) || holds(options_.categorical, name)) return true;
        report(
            fmt::format("has different text in most rows, such as {}, so it is left out; --text reads it as language, "
                        "and --categorical keeps it",
                        shown(table.columns[column].categories.front())));
        return false;
    }

    const Blueprint& blueprint_;
    Targets wanted_;
    std::function<void(const std::string&)> warn_;
    TableOptions options_;
    TableEncoding encoding_;
    bool keeps_inputs_ = false;
    bool keeps_targets_ = false;
    bool has_targets_ = false;
};

}  // namespace

Names sorted_classes(const Table::Column& column) {
    std::vector<std::pair<double, std::string>> ranked;
    ranked.reserve(column.categories.size());
    for (const std::string& name : column.categories)
        ranked.emplace_back(number_in(name, '.').value_or(HUGE_VAL), name);
    std::ranges::sort(ranked);
    Names classes;
    for (auto& [value, name] : ranked) classes.push_back(std::move(name));
    return classes;
}

RoledTable read_with_roles(ByteReader bytes, const Blueprint& blueprint, const DataOptions& options) {
    return RoleReader(blueprint, options).read(std::move(bytes));
}

}  // namespace lamina
