#include "format.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>

namespace lamina::program {

std::string grouped(Index number) {
    std::string digits = std::to_string(number);
    for (Index end = std::ssize(digits) - 3; end > 0; end -= 3) digits.insert(digits.begin() + end, ',');
    return digits;
}

std::string counted(Index number, std::string_view noun) {
    return fmt::format("{} {}{}", grouped(number), noun, number == 1 ? "" : "s");
}

std::string format_bytes(Index bytes) {
    constexpr std::array units{"KiB", "MiB", "GiB", "TiB"};
    double amount = static_cast<double>(bytes) / 1024;
    size_t unit = 0;
    for (; amount >= 1024 && unit + 1 < units.size(); ++unit) amount /= 1024;
    return fmt::format("{:.1f} {}", amount, units.at(unit));
}

std::string format_duration(double seconds) {
    const auto whole = std::llround(seconds);
    if (whole < 3600) return fmt::format("{}:{:02}", whole / 60, whole % 60);
    return fmt::format("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60);
}

std::string format_metrics(const Metrics& metrics) {
    const auto figures = [](const auto& of) {
        std::string text = fmt::format("loss {:#.4g}", of.loss);
        if (of.accuracy) text += fmt::format("  accuracy {:.2f}%", 100 * *of.accuracy);
        if (of.r2) text += fmt::format("  r2 {:.4f}", *of.r2);
        return text;
    };
    std::string text = figures(metrics);
    for (const Metrics::Output& output : metrics.outputs)
        text += fmt::format("  ({}: {})", output.name, figures(output));
    if (metrics.l1_penalty) text += fmt::format("  l1 {:#.4g}", *metrics.l1_penalty);
    if (metrics.l2_penalty) text += fmt::format("  l2 {:#.4g}", *metrics.l2_penalty);
    return text;
}

std::string format_layers(const PlanReport::Step& step) {
    if (step.layers.size() > 3) return fmt::format("{} ... {}", step.layers.front(), step.layers.back());
    return fmt::format("{}", fmt::join(step.layers, ", "));
}

void print_table(const std::vector<Column>& columns, Rows rows) {
    rows.emplace(rows.begin());
    for (const Column& column : columns) rows.front().push_back(column.title);

    std::vector<size_t> widths(columns.size());
    for (const auto& row : rows)
        for (size_t column = 0; column < row.size(); ++column)
            widths[column] = std::max(widths[column], row[column].size());

    for (const auto& row : rows) {
        std::string line;
        for (size_t column = 0; column < row.size(); ++column)
            line += columns[column].side == Column::Left ? fmt::format("{:<{}}  ", row[column], widths[column])
                                                         : fmt::format("{:>{}}  ", row[column], widths[column]);
        fmt::print("{}\n", line.substr(0, line.find_last_not_of(' ') + 1));
    }
}

}  // namespace lamina::program
