#include <lamina/framework/training/benchmark.h>
#include <lamina/serialization/report/report.h>

#include "commands.h"
#include "format.h"
#include "setup.h"

#include <fmt/format.h>

namespace lamina::program {
namespace {

void print_layers(const Network& network) {
    const Graph& graph = network.graph();
    Rows rows;
    for (const Graph::Input& input : graph.inputs()) rows.push_back({input.name, "input", to_string(input.shape)});
    bool branches = false;
    for (size_t position = 0; position < graph.layers().size(); ++position) {
        const LayerDefinition& definition = graph.layers()[position];
        const Layer& layer = network.layers()[position];
        const bool reads_previous = definition.from.empty() || definition.from == Names(rows.back().front());
        branches = branches || !reads_previous;
        rows.push_back({layer.name(), type_with_options(definition), to_string(layer.output_shape()),
                        grouped(layer.parameter_count()), reads_previous ? "" : join(definition.from)});
    }
    print_table({{"Layer"}, {"Type"}, {"Output"}, {"Parameters", Column::Right}, {branches ? "From" : ""}}, rows);
}

void print_kernels(const PlanReport& plan) {
    Rows rows;
    for (const PlanReport::Step& step : plan.steps)
        rows.push_back({std::string(to_string(step.phase)), step.kernel, format_layers(step)});
    print_table({{"Phase"}, {"Kernel"}, {"Layers"}}, rows);
}

}  // namespace

void run(const SummaryCommand& command) {
    Model model = open_model(command.model);
    const Index batch_size = planned_batch_size(model, command.model);
    const PlanReport plan = model.training ? report_training(model.network, training_of(model, command.model))
                                           : report_inference(model.network, batch_size);

    announce(model.network);
    print_layers(model.network);
    fmt::print("\n");
    print_kernels(plan);
    fmt::print("\n{}\n", counted(model.network.parameter_count(), "parameter"));
    fmt::print("{} in batches of {} takes {} of memory: {} for {}, {} for activations\n",
               model.training ? "Training" : "Inference", grouped(batch_size),
               format_bytes(plan.parameter_bytes + plan.arena_bytes), format_bytes(plan.parameter_bytes),
               model.training ? "weights and their updates" : "weights", format_bytes(plan.arena_bytes));
}

}  // namespace lamina::program
