#include <lamina/framework/core/fail.h>
#include <lamina/framework/training/benchmark.h>

#include "commands.h"
#include "format.h"
#include "job.h"
#include "setup.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>
#include <functional>
#include <optional>

namespace lamina::program {
namespace {

using Steps = std::vector<PlanReport::Step>;

struct KernelTotal {
    std::string kernel;
    Index steps = 0;
    double milliseconds = 0;
};

template <class Timed>
std::vector<Timed> slowest_first(std::vector<Timed> items) {
    std::ranges::stable_sort(items, std::greater{}, &Timed::milliseconds);
    return items;
}

std::vector<KernelTotal> totals_by_kernel(const Steps& steps) {
    std::vector<KernelTotal> totals;
    for (const PlanReport::Step& step : steps) {
        auto total = std::ranges::find(totals, step.kernel, &KernelTotal::kernel);
        if (total == totals.end()) total = totals.insert(total, {.kernel = step.kernel});
        total->steps += 1;
        total->milliseconds += step.milliseconds;
    }
    return slowest_first(totals);
}

void print_profile(const Steps& steps) {
    double sum = 0;
    for (const PlanReport::Step& step : steps) sum += step.milliseconds;
    const auto time = [](double milliseconds) { return fmt::format("{:.4f}", milliseconds); };
    const auto share = [&](double milliseconds) { return fmt::format("{:.1f}%", 100 * milliseconds / sum); };

    Rows by_step;
    for (const PlanReport::Step& step : slowest_first(steps))
        by_step.push_back({time(step.milliseconds), share(step.milliseconds), std::string(to_string(step.phase)),
                           step.kernel, format_layers(step)});
    print_table({{"ms", Column::Right}, {"Share", Column::Right}, {"Phase"}, {"Kernel"}, {"Layers"}}, by_step);
    fmt::print("\n");

    Rows by_kernel;
    for (const KernelTotal& total : totals_by_kernel(steps))
        by_kernel.push_back({time(total.milliseconds), share(total.milliseconds), grouped(total.steps), total.kernel});
    print_table({{"ms", Column::Right}, {"Share", Column::Right}, {"Calls", Column::Right}, {"Kernel"}}, by_kernel);
    fmt::print("\n");
}

void add_profile(Json& json, const Steps& steps) {
    for (const PlanReport::Step& step : slowest_first(steps))
        json["steps"].push_back({{"ms", step.milliseconds},
                                 {"phase", to_string(step.phase)},
                                 {"kernel", step.kernel},
                                 {"layers", step.layers}});
    for (const KernelTotal& total : totals_by_kernel(steps))
        json["kernels"].push_back({{"ms", total.milliseconds}, {"calls", total.steps}, {"kernel", total.kernel}});
}

Json describe_run(const BenchCommand& command, const Network& network, const char* task, Index batch_size,
                  const Benchmark& result) {
    return {{"model", command.model.path},
            {"task", task},
            {"device", to_string(network.execution().device)},
            {"precision", to_string(network.execution().precision)},
            {"batch_size", batch_size},
            {"step_ms", result.step_milliseconds},
            {"samples_per_second", result.samples_per_second},
            {"memory_bytes", result.plan.arena_bytes + result.plan.parameter_bytes}};
}

// A path may not be UTF-8.
void print_line(const Json& json) { fmt::print("{}\n", json.dump(-1, ' ', false, Json::error_handler_t::replace)); }

void time_generation(const BenchCommand& command, const Network& network) {
    if (command.profile || command.model.batch_size.value_or(1) != 1)
        fail("generation is timed as a whole and for one sequence; leave out --profile and --batch-size");
    announce(network);
    const Benchmark result = within(command.model.path, [&] { return benchmark_generation(network); });
    if (command.json)
        print_line(describe_run(command, network, "generate", 1, result));
    else
        fmt::print("Generation: {:.4f} ms a token, {} tokens/s\n", result.step_milliseconds,
                   grouped(std::lround(result.samples_per_second)));
}

void show(const BenchCommand& command, const Model& model, bool trains, const Benchmark& result) {
    const Index batch_size = planned_batch_size(model, command.model);
    if (command.json) {
        Json json = describe_run(command, model.network, trains ? "train" : "infer", batch_size, result);
        if (command.profile) add_profile(json, result.plan.steps);
        print_line(json);
        return;
    }
    if (command.profile) print_profile(result.plan.steps);
    fmt::print("{} in batches of {}: {:.4f} ms a step, {} samples/s, {} of memory\n", trains ? "Training" : "Inference",
               grouped(batch_size), result.step_milliseconds, grouped(std::lround(result.samples_per_second)),
               format_bytes(result.plan.arena_bytes + result.plan.parameter_bytes));
}

void time_inference(const BenchCommand& command, const Model& model) {
    announce(model.network);
    show(command, model, false,
         benchmark_inference(model.network, planned_batch_size(model, command.model), command.profile));
}

void time_training(const BenchCommand& command, Model& model, const Ranks& ranks) {
    const TrainingOptions& training = training_of(model, command.model);
    if (ranks.is_first()) announce(model.network, ranks.count());
    const Benchmark result = benchmark_training(model.network, training, command.profile);
    if (ranks.is_first()) show(command, model, true, result);
}

}  // namespace

void run(const BenchCommand& command) {
    using Task = BenchCommand::Task;
    if (command.task == Task::Generate) {
        run_once([&] { time_generation(command, open_model(command.model).network); });
    } else if (command.task == Task::Infer) {
        run_once([&] { time_inference(command, open_model(command.model)); });
    } else {
        std::optional<Model> untrainable;
        run_together([&](const Ranks& ranks) {
            Model model = open_model(command.model);
            if (command.task == Task::Train || model.training)
                time_training(command, model, ranks);
            else
                untrainable.emplace(std::move(model));
        });
        if (untrainable) run_once([&] { time_inference(command, *untrainable); });
    }
}

}  // namespace lamina::program
