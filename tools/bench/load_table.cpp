// Loads a table as training does, from the file to scaled and checked tensors, and prints what that took.
//
//   load_table FILE TARGET

#include <lamina/framework/core/stopwatch.h>
#include <lamina/serialization/data_file.h>

#include <fmt/format.h>

#include <cstdio>
#include <exception>

int main(int count, char** words) try {
    using namespace lamina;
    if (count != 3) throw std::invalid_argument("usage: load_table FILE TARGET");

    const Stopwatch stopwatch;
    const auto table = open_data(words[1], {}, {.table = {.target = words[2]}});
    const Dataset data = table->take_dataset(fit_model({}, *table, {}, {.device = Device::Cpu}));
    fmt::print(R"({{"seconds": {}, "rows": {}, "bytes": {}}})"
               "\n",
               stopwatch.seconds(), data.size(), data.inputs[0].values.bytes() + data.targets.bytes());
    return 0;
} catch (const std::exception& error) {
    std::ignore = std::fprintf(stderr, "Error: %s\n", error.what());
    return 1;
}
