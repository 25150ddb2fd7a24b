#pragma once

// Numbers and tables as people read them.

#include <lamina/framework/objective/metrics.h>
#include <lamina/framework/schedule/report.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace lamina::program {

/// Such as "60,000".
std::string grouped(Index number);

/// Such as "1 thread" or "60,000 samples".
std::string counted(Index number, std::string_view noun);

/// Such as "1.6 MiB".
std::string format_bytes(Index bytes);

/// Such as "0:07" or "1:02:03".
std::string format_duration(double seconds);

/// Such as "loss 0.3120  accuracy 88.61%".
std::string format_metrics(const Metrics& metrics);

/// The layers of a step, with a long list cut to its ends.
std::string format_layers(const PlanReport::Step& step);

struct Column {
    enum Side : std::uint8_t { Left, Right };

    std::string title;
    Side side = Left;
};

using Rows = std::vector<std::vector<std::string>>;

/// To standard output.
void print_table(const std::vector<Column>& columns, Rows rows);

}  // namespace lamina::program
