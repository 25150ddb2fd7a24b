#include <lamina/serialization/atomic_file.h>
#include <lamina/serialization/labels_file.h>
#include <lamina/serialization/report/report.h>

#include "commands.h"
#include "format.h"
#include "scores_display.h"
#include "setup.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

namespace lamina::program {

void run(const EvaluateCommand& command) {
    const Model model = open_trained_model(command.model, command.data.path);
    std::ignore = training_of(model, command.model);
    if (!command.report.empty()) {
        refuse_to_overwrite(command.report, {command.model.path, command.model.weights, command.data.path,
                                             command.data.labels, find_labels(command.data.path)});
        refuse_to_overwrite_model(command.report);
        check_writable(command.report);
    }
    const auto source = open_data_for(model, command.data.path, labelled(command.data));
    const Dataset data = source->take_dataset(model);

    announce(model.network);
    const Assessment assessment = assess(model, data, {}, command.model.batch_size.value_or(inference_batch_size));
    if (command.json) {
        fmt::print("{}\n", assessment.to_JSON().dump());
    } else {
        fmt::print("{}  on {}\n", format_metrics(assessment.metrics), counted(data.size(), "sample"));
        print_scores(assessment);
    }
    if (command.report.empty()) return;
    write_report(command.report, {.title = Path(command.model.path).filename(),
                                  .model = model,
                                  .assessment = assessment,
                                  .samples = "samples of " + command.data.path,
                                  .data = &data,
                                  .source = source.get()});
}

}  // namespace lamina::program
