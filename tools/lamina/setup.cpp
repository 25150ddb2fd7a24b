#include "setup.h"

#include <lamina/framework/core/fail.h>
#include <lamina/framework/device/backend.h>
#include <lamina/framework/training/criterion.h>
#include <lamina/operators/layers/layers.h>
#include <lamina/serialization/safetensors.h>

#include "format.h"

namespace lamina::program {

Blueprint open_blueprint(const ModelArguments& arguments) {
    Blueprint blueprint = arguments.path.empty() ? Blueprint() : load_blueprint(arguments.path);
    if (!arguments.weights.empty()) load_weights(arguments.weights, blueprint);
    return blueprint;
}

DataOptions labelled(const DataArguments& data) {
    return {.labels = data.labels,
            .targets = Targets::Required,
            .table = data.table,
            .images = data.images,
            .text = data.text};
}

Model open_model(const ModelArguments& arguments) {
    Model model = open_blueprint(arguments).build(arguments.execution);
    if (!arguments.weights.empty() && !model.preprocessing) warn_of_flattening(model.network, arguments);
    if (model.training && arguments.batch_size) model.training->batch_size = *arguments.batch_size;
    return model;
}

Model open_trained_model(const ModelArguments& arguments) {
    Model model = open_model(arguments);
    if (!model.has_weights && model.network.parameter_count() > 0)
        fail("{}: a description has no weights; give the model that 'lamina train' saved, or add --weights FILE",
             arguments.path);
    return model;
}

void warn_of_flattening(const Network& network, const ModelArguments& arguments) {
    bool comes_from_convolution = false;
    for (const Layer& layer : network.layers()) {
        const Shape& input = layer.input_shapes().front();
        if (layer.type() == Flatten::type && comes_from_convolution && input.back() > 1 && input.size() > input.back())
            print_warning(fmt::format(
                "layer '{}' flattens with the channels last; if {} is from a PyTorch module that flattens with them "
                "first, put a transpose before that layer which moves axis {} to the front",
                layer.name(), arguments.weights, input.rank() - 1));
        comes_from_convolution =
            layer.type().starts_with("conv") || (comes_from_convolution && layer.type() != Transpose::type);
    }
}

void fail_without_loss(const std::string& model) {
    fail(R"({}: the model names no loss; add "training": {{"loss": "cross_entropy"}}, or "mse", to its description)",
         model);
}

const TrainingOptions& training_of(const Model& model, const ModelArguments& arguments) {
    if (!model.training) fail_without_loss(arguments.path);
    const TrainingOptions& training = *model.training;
    within(arguments.path, [&] { return Criterion(training.loss, model.network); });
    return training;
}

Index planned_batch_size(const Model& model, const ModelArguments& arguments) {
    return arguments.batch_size.value_or(model.training ? model.training->batch_size : inference_batch_size);
}

void refuse_to_overwrite(const Path& out, const std::vector<Path>& inputs) {
    for (const Path& input : inputs)
        if (std::error_code absent; std::filesystem::equivalent(out, input, absent))
            fail("{}: writing this would overwrite an input of this command; choose another name", out.string());
}

void refuse_to_overwrite_model(const Path& out) {
    if (std::error_code absent; is_regular_file(out, absent) && holds_safetensors(out))
        fail("{}: writing this would overwrite a model; choose another name", out.string());
}

void announce(const Network& network, int ranks) {
    const Execution& execution = network.execution();
    fmt::print(stderr, "Using {}{} ({}), {}, {}{}{}\n", ranks > 1 ? fmt::format("{} ranks, each with ", ranks) : "",
               to_string(execution.device), Backend::of(execution.device).name(), to_string(execution.precision),
               counted(execution.threads, "thread"), execution.kernels == Kernels::Library ? ", library kernels" : "",
               execution.deterministic ? ", deterministic" : "");
}

}  // namespace lamina::program
