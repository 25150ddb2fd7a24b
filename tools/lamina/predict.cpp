#include <lamina/framework/training/inference.h>
#include <lamina/serialization/data_file.h>
#include <lamina/serialization/predictions.h>

#include "commands.h"
#include "format.h"
#include "setup.h"

#include <fmt/format.h>

namespace lamina::program {

void run(const PredictCommand& command) {
    const Model model = open_trained_model(command.model, command.data.path);
    refuse_to_overwrite(command.out, {command.model.path, command.model.weights, command.data.path});
    check_predictions_path(command.out);
    const auto source =
        open_data_for(model, command.data.path, {.targets = Targets::Ignored, .table = command.data.table});
    const Dataset data = source->take_dataset(model);

    const bool writes_all = holds_every_output(command.out, model);
    if (model.network.output_count() > 1 && !writes_all)
        print_warning(
            fmt::format("{}: only the first of the network's outputs, '{}', is written; a .safetensors file gets all",
                        command.model.path, model.network.graph().outputs().front()));
    announce(model.network);
    const Index batch_size = command.model.batch_size.value_or(inference_batch_size);
    if (writes_all)
        write_predictions(command.out, model, predict_all(model.network, data, batch_size), source.get());
    else
        write_predictions(command.out, model, predict(model.network, data, batch_size), source.get());
    fmt::print(stderr, "Wrote {} to {}\n", counted(data.size(), "prediction"), command.out);
}

}  // namespace lamina::program
