#include <lamina/framework/core/fail.h>
#include <lamina/framework/core/spelling.h>
#include <lamina/framework/tensor/find_value.h>
#include <lamina/serialization/array_source.h>
#include <lamina/serialization/idx.h>
#include <lamina/serialization/labels_file.h>
#include <lamina/serialization/npy.h>
#include <lamina/serialization/npz.h>
#include <lamina/serialization/safetensors.h>

#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>
#include <optional>

namespace lamina {
namespace {

/// A data file's contents as they were stored.
struct Arrays {
    std::vector<Tensor> inputs;
    std::optional<Tensor> targets{};
    NamedTensors output_targets{};
    Path targets_file{};
};

/// A file of named arrays.
struct Archive {
    std::vector<std::string> names;
    std::function<Tensor(const std::string&)> read;
    bool allows_x_and_y = false;

    [[nodiscard]] bool holds(const std::string& name) const { return std::ranges::find(names, name) != names.end(); }
    [[nodiscard]] std::string contents() const { return names.empty() ? "nothing" : join(names); }
};

Archive open_npz(const Path& path) {
    const NpzFile file(path);
    return {.names = file.names(),
            .read = [file](const std::string& name) { return file.read(name); },
            .allows_x_and_y = true};
}

Archive open_safetensors(const Path& path) {
    const NamedTensors tensors = read_safetensors(path).tensors;
    Archive archive;
    for (const NamedTensor& named : tensors) archive.names.push_back(named.name);
    archive.read = [tensors](const std::string& name) {
        return std::ranges::find(tensors, name, &NamedTensor::name)->tensor;
    };
    return archive;
}

/// The outputs that the model has a loss for, if it names them.
Names outputs_with_losses(const Blueprint& model) {
    Names outputs;
    for (const OutputLoss& loss : model.training ? model.training->loss : Losses())
        if (!loss.output.empty()) outputs.push_back(loss.output);
    return outputs;
}

Arrays read_archive(const Path& path, Archive archive, const Blueprint& model, Targets targets) {
    const Names inputs = model.input_names();
    const std::string contents = archive.contents();
    Arrays arrays;
    for (const std::string& input : inputs) {
        const bool is_x = archive.allows_x_and_y && inputs.size() == 1 && !archive.holds(input);
        const std::string name = is_x ? "x" : input;
        if (!archive.holds(name))
            fail("{}: the network needs an array named '{}'{}, and the file holds {}", path.string(), input,
                 is_x ? " or 'x'" : "", contents);
        arrays.inputs.push_back(archive.read(name));
        std::erase(archive.names, name);  // An input named "y" is not also the target.
    }

    if (targets == Targets::Ignored) return arrays;
    arrays.targets_file = path;

    const Names outputs = outputs_with_losses(model);
    for (const std::string& output : outputs) {
        if (archive.holds(output))
            arrays.output_targets.push_back({output, archive.read(output)});
        else if (outputs.size() > 1 && targets == Targets::Required)
            fail("{}: the targets of each output must be in an array of its name, such as '{}', and the file holds {}",
                 path.string(), output, contents);
    }
    if (outputs.size() > 1 || !arrays.output_targets.empty()) return arrays;

    const std::string target = archive.allows_x_and_y && !archive.holds("target") ? "y" : "target";
    if (archive.holds(target)) {
        arrays.targets = archive.read(target);
    } else if (targets == Targets::Required) {
        fail("{}: the targets must be in an array named 'target'{}, and the file holds {}", path.string(),
             archive.allows_x_and_y ? " or 'y'" : "", contents);
    }
    return arrays;
}

[[noreturn]] void fail_without_description(const Path& path) {
    fail("{}: only tables, text and folders of images have a default network; name a description", path.string());
}

Tensor read_array(const Path& path) { return extension_of(path) == ".npy" ? read_npy(path) : read_idx(path); }

[[noreturn]] void fail_without_labels(const Path& path) {
    const std::vector<Path> candidates = labels_candidates(path);
    fail("{}: found no labels{}; name their file with --labels or --validation-labels", path.string(),
         candidates.empty() ? "" : " in " + candidates.front().string());
}

Arrays read_pair(const Path& path, const Names& inputs, Targets targets) {
    if (inputs.size() != 1)
        fail("{}: the network has {} inputs; give them by name in a .npz or .safetensors file", path.string(),
             inputs.size());
    Arrays arrays{.inputs = {read_array(path)}};
    if (targets != Targets::Ignored) arrays.targets_file = find_labels(path);
    if (!arrays.targets_file.empty()) arrays.targets = read_array(arrays.targets_file);
    if (!arrays.targets && targets == Targets::Required) fail_without_labels(path);
    return arrays;
}

Arrays read_arrays(const Path& path, const Blueprint& model, Targets targets) {
    if (std::error_code unknown; std::filesystem::is_directory(path, unknown))
        fail("{}: this is a folder; name a table, an IDX images file, or a .npy, .npz or .safetensors file",
             path.string());
    if (extension_of(path) == ".safetensors") return read_archive(path, open_safetensors(path), model, targets);
    if (extension_of(path) == ".npz") return read_archive(path, open_npz(path), model, targets);
    if (outputs_with_losses(model).size() <= 1) return read_pair(path, model.input_names(), targets);
    if (targets == Targets::Required)
        fail("{}: the model has several losses; give their targets by name in a .npz or .safetensors file",
             path.string());
    return read_pair(path, model.input_names(), Targets::Ignored);
}

Arrays read_arrays(const Path& path, const Blueprint& model, const DataOptions& options) {
    if (options.labels.empty() || options.targets == Targets::Ignored) return read_arrays(path, model, options.targets);
    if (outputs_with_losses(model).size() > 1)
        fail("{}: the model has several losses; give their targets by name in the data file", options.labels.string());
    Arrays arrays = read_arrays(path, model, Targets::Ignored);
    arrays.targets = read_array(options.labels);
    arrays.targets_file = options.labels;
    return arrays;
}

bool holds_whole_numbers(const TensorView& tensor, SampleSpan samples) {
    if (!is_floating(tensor.type)) return true;
    const auto has_fraction = [](double value) { return value != std::trunc(value); };
    for (size_t first = 0, end = 0; first < samples.size(); first = end) {
        for (end = first + 1; end < samples.size() && samples[end] == samples[end - 1] + 1;) ++end;
        if (find_value(tensor.slice(samples[first], static_cast<Index>(end - first)), has_fraction)) return false;
    }
    return true;
}

class ArraySource final : public DataSource {
public:
    ArraySource(const Path& path, const Blueprint& blueprint, const DataOptions& options)
        : path_(path),
          arrays_(read_arrays(path, blueprint, options)),
          stored_(blueprint.preprocessing),
          task_(blueprint.task()),
          named_classes_(std::ssize(blueprint.classes)),
          warn_(options.warn) {}

    [[nodiscard]] Index size() const override { return samples_in(arrays_.inputs.front()); }
    [[nodiscard]] std::string label(Index sample) const override { return fmt::format("sample {}", sample); }

    [[nodiscard]] std::vector<std::int32_t> sample_classes() const override {
        const bool classifies = task_ == Blueprint::Task::Classes || task_ == Blueprint::Task::YesOrNo;
        if (!classifies || targets().size() != size()) return {};
        const auto is_no_class = [](double value) {
            return value < 0 || value >= max_elements || value != std::trunc(value);
        };
        return find_value(targets(), is_no_class) ? std::vector<std::int32_t>() : targets().to_vector<std::int32_t>();
    }

    [[nodiscard]] Json default_description() const override { fail_without_description(path_); }

    /// Bytes stay unscaled for an input that training feeds with unscaled whole numbers.
    [[nodiscard]] Fit fit(SampleSpan training) const override {
        Fit fit{.preprocessing = stored_.value_or(Preprocessing()), .widths = {.outputs = output_width()}};
        for (const Tensor& values : arrays_.inputs) {
            fit.widths.inputs.push_back(values.shape.rank() > 1 ? values.shape.without_first() : Shape{1});
            if (stored_) continue;
            Preprocessing::Input& input = fit.preprocessing.inputs.emplace_back();
            if (samples_in(values) == size() && !is_scaled(values) && holds_whole_numbers(values, training))
                input.byte_scale = 1;
        }
        return fit;
    }

    [[nodiscard]] Dataset dataset(const Model& model) const override {
        const Preprocessing preprocessing =
            model.preprocessing.value_or(Preprocessing::defaults(model.network.graph()));
        Dataset data;
        for (size_t input = 0; input < arrays_.inputs.size(); ++input) {
            const Tensor& values = arrays_.inputs[input];
            const bool holds_ids = input < model.network.graph().inputs().size() && model.network.integers(input);
            data.inputs.push_back(
                {.values = values,
                 .scale = is_scaled(values) && !holds_ids ? preprocessing.inputs.at(input).byte_scale : 1});
        }
        if (arrays_.targets) data.targets = *arrays_.targets;
        data.output_targets = arrays_.output_targets;
        const bool has_targets = arrays_.targets || !arrays_.output_targets.empty();
        check_dataset(data, model, path_, has_targets ? arrays_.targets_file : Path());
        if (stored_ && warn_) warn_of_unscaled_bytes(*stored_, data, model.network);
        return data;
    }

private:
    static Index samples_in(const Tensor& values) { return values.shape.rank() == 0 ? 0 : values.shape[0]; }

    /// Safetensors are used as they stand.
    [[nodiscard]] bool is_scaled(const Tensor& values) const {
        return values.type == DataType::U8 && extension_of(path_) != ".safetensors";
    }

    [[nodiscard]] Tensor targets() const {
        return arrays_.output_targets.size() == 1 ? arrays_.output_targets[0].tensor
                                                  : arrays_.targets.value_or(Tensor());
    }

    [[nodiscard]] Index output_width() const {
        if (targets().empty() || task_ == Blueprint::Task::Unknown) return 0;
        if (task_ != Blueprint::Task::Classes) return targets().shape.rank() > 1 ? targets().columns() : 1;
        if (named_classes_ > 0) return named_classes_;
        double last_class = 0;
        for (const double value : targets().to_vector<double>())
            if (value > last_class && value < max_elements) last_class = value;
        return static_cast<Index>(last_class) + 1;
    }

    void warn_of_unscaled_bytes(const Preprocessing& stored, const Dataset& data, const Network& network) const {
        for (size_t input = 0; input < data.inputs.size(); ++input) {
            if (network.integers(input)) continue;
            const double byte_scale = stored.inputs.at(input).byte_scale;
            if (data.inputs[input].values.type != DataType::U8 || data.inputs[input].scale == byte_scale) continue;
            warn_(fmt::format(
                "{}: the uint8 tensor '{}' is used unscaled, but this model expects bytes multiplied by {:.4g}; store "
                "scaled floats, or use a NumPy file",
                path_.string(), network.graph().inputs()[input].name, byte_scale));
        }
    }

    Path path_;
    Arrays arrays_;
    std::optional<Preprocessing> stored_;
    Blueprint::Task task_;
    Index named_classes_;
    std::function<void(const std::string&)> warn_;
};

}  // namespace

std::unique_ptr<DataSource> open_arrays(const Path& path, const Blueprint& blueprint, const DataOptions& options) {
    if (!blueprint.description) fail_without_description(path);
    return std::make_unique<ArraySource>(path, blueprint, options);
}

}  // namespace lamina
