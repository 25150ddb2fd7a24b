#include "setup.h"

#include <lamina/framework/core/fail.h>
#include <lamina/framework/device/backend.h>
#include <lamina/framework/objective/criterion.h>
#include <lamina/operators/layers/layers.h>
#include <lamina/serialization/images/channels_first.h>
#include <lamina/serialization/images/image_source.h>
#include <lamina/serialization/onnx/import.h>
#include <lamina/serialization/safetensors.h>
#include <lamina/serialization/table/table_source.h>
#include <lamina/serialization/text/text_source.h>

#include "format.h"

#include <nlohmann/json.hpp>

namespace lamina::program {

namespace {

bool is_onnx(const ModelArguments& arguments) { return extension_of(arguments.path) == ".onnx"; }

}  // namespace

Blueprint open_blueprint(const ModelArguments& arguments, const std::string& data) {
    if (!arguments.axes.empty() && !is_onnx(arguments)) fail("--axis is for ONNX files; edit a description's inputs");
    if (arguments.path.empty() && !arguments.loss.empty())
        fail("--loss needs a MODEL; without one, the data choose it");
    if (arguments.path.empty()) return {};
    Blueprint blueprint =
        is_onnx(arguments) ? import_onnx(arguments.path, arguments.axes) : load_blueprint(arguments.path);
    if (!data.empty() && takes_images(data, blueprint)) adapt_to_pictures(blueprint);
    if (!arguments.loss.empty()) {
        Json training = blueprint.training ? blueprint.training->to_JSON() : Json::object();
        training["loss"] = arguments.loss;
        blueprint.training = within("--loss", [&] { return TrainingOptions::from_JSON(training); });
    }
    return blueprint;
}

void set_normalization(Blueprint& blueprint, const ModelArguments& arguments, const std::string& data) {
    const bool reads_pictures = !data.empty() && takes_images(data, blueprint);
    if (arguments.mean.empty() && arguments.deviation.empty()) {
        if (reads_pictures && is_onnx(arguments) && !blueprint.preprocessing)
            print_warning(arguments.path +
                          ": the file does not say how its pictures were normalised; for ImageNet's "
                          "usual way, add --mean 0.485,0.456,0.406 --deviation 0.229,0.224,0.225");
        return;
    }
    if (!reads_pictures) fail("--mean and --deviation are for pictures");
    Json description = *blueprint.description;
    if (!arguments.mean.empty()) description["data"]["mean"] = arguments.mean;
    if (!arguments.deviation.empty()) description["data"]["deviation"] = arguments.deviation;
    if (blueprint.preprocessing && blueprint.preprocessing->images)
        blueprint.preprocessing->images->read(description["data"], "data");
    else if (blueprint.preprocessing)
        blueprint.preprocessing->images.emplace().read(description["data"], "data");
    blueprint.description = std::make_shared<Json>(std::move(description));
}

DataOptions labelled(const DataArguments& data) {
    return {.labels = data.labels,
            .targets = Targets::Required,
            .table = data.table,
            .images = data.images,
            .text = data.text};
}

Model open_model(const ModelArguments& arguments, const std::string& data) {
    Blueprint blueprint = open_blueprint(arguments, data);
    if (!arguments.weights.empty()) load_weights(arguments.weights, blueprint);
    set_normalization(blueprint, arguments, data);
    Model model = blueprint.build(arguments.execution);
    if (!arguments.weights.empty() && !model.preprocessing) warn_of_flattening(model.network, arguments);
    if (model.training && arguments.batch_size) model.training->batch_size = *arguments.batch_size;
    return model;
}

Model open_trained_model(const ModelArguments& arguments, const std::string& data) {
    Model model = open_model(arguments, data);
    if (!model.has_weights && model.network.parameter_count() > 0)
        fail("{}: a description has no weights; give the model that 'lamina train' saved, or add --weights FILE",
             arguments.path);
    return model;
}

std::unique_ptr<DataSource> open_data_for(const Model& model, const std::string& path, const DataOptions& options) {
    const Blueprint blueprint = Blueprint::of(model);
    if (!model.preprocessing && is_table(path, blueprint, options) && !is_text(path, blueprint, options))
        fail(
            "{}: the model does not say which columns it takes, nor how they are scaled; give its inputs as a .npy "
            "file, or first fit it to a table with 'lamina train'",
            path);
    return open_data(path, blueprint, options);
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
    fail(
        "{}: the model names no loss; add --loss cross_entropy, or --loss mse, or a \"training\" block to a "
        "description",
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
