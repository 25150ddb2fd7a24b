#include <lamina/framework/core/fail.h>
#include <lamina/serialization/onnx/export/port_scaling.h>

#include <nlohmann/json.hpp>

#include <algorithm>

namespace lamina::onnx::exporting {
namespace {

/// A description that is given a state dict says in its "data" block how those weights saw pictures.
std::optional<Preprocessing> preprocessing_of(const Model& model) {
    const Json* const block = model.data_settings.get();
    if (model.preprocessing || !block || !(block->contains("mean") || block->contains("deviation")))
        return model.preprocessing;
    Preprocessing preprocessing = Preprocessing::defaults(model.network.graph());
    preprocessing.images.emplace().read(*block, "data");
    return preprocessing;
}

// Each of these takes its scaling out of the settings that it is given.

PortScaling take_picture_scaling(PictureTransform& transform, double& byte_scale, Index channels) {
    transform.check(channels);
    PortScaling scaling{.factor = {}, .offset = {}, .meaning = "pixels from 0 to 255"};
    for (Index channel = 0; channel < channels; ++channel) {
        const double deviation = transform.deviation.of_channel(channel);
        scaling.factor.push_back(byte_scale / deviation);
        scaling.offset.push_back(-transform.mean.of_channel(channel) / deviation);
    }
    transform.mean = 0;
    transform.deviation = 1;
    byte_scale = 1;
    return scaling;
}

PortScaling take_byte_scale(double& byte_scale, bool takes_bytes) {
    if (byte_scale == 1) return {};
    if (takes_bytes) return {.factor = std::exchange(byte_scale, 1), .meaning = "bytes, unscaled"};
    return {.meaning = fmt::format("floats as they stand, or bytes divided by {:g}", 1 / byte_scale)};
}

PortScaling take_column_scaling(std::vector<TableEncoding::Input>& columns) {
    PortScaling scaling{
        .origin = {}, .factor = {}, .meaning = "the columns of lamina.preprocessing, in their own units"};
    for (TableEncoding::Input& column : columns) {
        const size_t end = scaling.origin.size() + static_cast<size_t>(column.width());
        if (!column.is_text()) {
            const auto [mean, deviation] = std::exchange(column.scaling, {});
            scaling.origin.push_back(mean);
            scaling.factor.push_back(deviation == 0 ? 0 : 1 / deviation);
            column.missing = mean + deviation * column.missing;
        }
        scaling.origin.resize(end, 0);
        scaling.factor.resize(end, 1);
    }
    return scaling;
}

PortScaling take_target_scaling(TableEncoding& table, size_t head) {
    PortScaling scaling{.factor = {}, .offset = {}};
    Names names;
    for (const size_t position : table.targets_in(head)) {
        TableEncoding::Target& target = table.targets[position];
        const auto [mean, deviation] = std::exchange(target.scaling, {});
        scaling.factor.push_back(target.classes.empty() ? deviation : 1);
        scaling.offset.push_back(target.classes.empty() ? mean : 0);
        names.push_back(target.classes.empty() ? target.name + " in its own units" : "scores for " + target.name);
    }
    scaling.meaning = join(names);
    return scaling;
}

}  // namespace

Exported PortScaling::applied_to(GraphBuilder& graph, Exported x) const {
    const auto apply = [&](const char* type, const Numbers& numbers, double neutral) {
        if (std::ranges::count(numbers, neutral) == std::ssize(numbers)) return;
        const bool fits_channels = numbers.size() == 1 || std::ssize(numbers) == x.shape.back();
        const Tensor values =
            Tensor::uninitialized(fits_channels ? Shape{std::ssize(numbers)} : x.shape, DataType::F64);
        for (size_t i = 0; double& value : values.values<double>()) value = numbers[i++ % numbers.size()];
        x.name = graph.add(type, {x.name, graph.constant(x.arranged(values))});
    };
    apply("Sub", origin, 0);
    apply("Mul", factor, 1);
    apply("Add", offset, 0);
    return x;
}

PartedPreprocessing::PartedPreprocessing(const Model& model, const OnnxOptions& options)
    : inputs(model.network.graph().inputs().size()),
      outputs(model.network.output_count()),
      rest(preprocessing_of(model)) {
    const lamina::Graph& graph = model.network.graph();
    if (options.takes_bytes && !rest) rest = Preprocessing::defaults(graph);
    if (!rest) return;

    if (rest->images) {
        inputs.front() = take_picture_scaling(rest->images->transform, rest->inputs.at(0).byte_scale,
                                              graph.inputs().front().shape.back());
    } else if (rest->table) {
        if (options.takes_bytes) fail("a table's columns are not bytes; export this model with inputs of floats");
        inputs.front() = take_column_scaling(rest->table->inputs);
        const Names names = graph.outputs();
        for (size_t head = 0; head < rest->table->output_count(); ++head) {
            const Names& heads = rest->table->outputs;
            const auto output = heads.empty() ? names.begin() : std::ranges::find(names, heads[head]);
            if (output == names.end()) fail("the network lacks the output '{}' of its table", heads[head]);
            outputs[output - names.begin()] = take_target_scaling(*rest->table, head);
        }
    } else {
        for (size_t input = 0; input < inputs.size(); ++input)
            if (!model.network.integers(input))
                inputs[input] = take_byte_scale(rest->inputs.at(input).byte_scale, options.takes_bytes);
    }
}

}  // namespace lamina::onnx::exporting
