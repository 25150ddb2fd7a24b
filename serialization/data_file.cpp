#include <lamina/framework/core/fail.h>
#include <lamina/framework/core/spelling.h>
#include <lamina/framework/training/criterion.h>
#include <lamina/serialization/data_file.h>
#include <lamina/serialization/idx.h>
#include <lamina/serialization/labels_file.h>
#include <lamina/serialization/npy.h>
#include <lamina/serialization/npz.h>
#include <lamina/serialization/safetensors.h>

#include <algorithm>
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
Names outputs_with_losses(const Model& model) {
    Names outputs;
    for (const OutputLoss& loss : model.training ? model.training->loss : Losses())
        if (!loss.output.empty()) outputs.push_back(loss.output);
    return outputs;
}

Arrays read_archive(const Path& path, Archive archive, const Model& model, Targets targets) {
    const Graph& graph = model.network.graph();
    const std::string contents = archive.contents();
    Arrays arrays;
    for (const Graph::Input& input : graph.inputs()) {
        const bool is_x = archive.allows_x_and_y && graph.inputs().size() == 1 && !archive.holds(input.name);
        const std::string name = is_x ? "x" : input.name;
        if (!archive.holds(name))
            fail("{}: the network needs an array named '{}'{}, and the file holds {}", path.string(), input.name,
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

Tensor read_array(const Path& path) { return extension_of(path) == ".npy" ? read_npy(path) : read_idx(path); }

[[noreturn]] void fail_without_labels(const Path& path) {
    const std::vector<Path> candidates = labels_candidates(path);
    fail("{}: found no labels{}; name their file with --labels or --validation-labels", path.string(),
         candidates.empty() ? "" : " in " + candidates.front().string());
}

Arrays read_pair(const Path& path, const Graph& graph, Targets targets) {
    if (graph.inputs().size() != 1)
        fail("{}: the network has {} inputs; give them by name in a .npz or .safetensors file", path.string(),
             graph.inputs().size());
    Arrays arrays{.inputs = {read_array(path)}};
    if (targets != Targets::Ignored) arrays.targets_file = find_labels(path);
    if (!arrays.targets_file.empty()) arrays.targets = read_array(arrays.targets_file);
    if (!arrays.targets && targets == Targets::Required) fail_without_labels(path);
    return arrays;
}

Arrays read_arrays(const Path& path, const Model& model, Targets targets) {
    if (std::error_code unknown; std::filesystem::is_directory(path, unknown))
        fail("{}: this is a folder; name an IDX images file, or a .npy, .npz or .safetensors file", path.string());
    if (extension_of(path) == ".safetensors") return read_archive(path, open_safetensors(path), model, targets);
    if (extension_of(path) == ".npz") return read_archive(path, open_npz(path), model, targets);
    if (outputs_with_losses(model).size() <= 1) return read_pair(path, model.network.graph(), targets);
    if (targets == Targets::Required)
        fail("{}: the model has several losses; give their targets by name in a .npz or .safetensors file",
             path.string());
    return read_pair(path, model.network.graph(), Targets::Ignored);
}

Arrays read_arrays(const Path& path, const Model& model, const DataOptions& options) {
    if (options.labels.empty() || options.targets == Targets::Ignored) return read_arrays(path, model, options.targets);
    if (outputs_with_losses(model).size() > 1)
        fail("{}: the model has several losses; give their targets by name in the data file", options.labels.string());
    Arrays arrays = read_arrays(path, model, Targets::Ignored);
    arrays.targets = read_array(options.labels);
    arrays.targets_file = options.labels;
    return arrays;
}

/// Safetensors are used as they stand, so their bytes are not scaled.
bool scales_bytes(const Path& path) { return extension_of(path) != ".safetensors"; }

Dataset read_dataset(const Path& path, const Model& model, const DataOptions& options) {
    const Graph& graph = model.network.graph();
    const Preprocessing preprocessing = model.preprocessing.value_or(Preprocessing::defaults(graph));
    const Arrays arrays = read_arrays(path, model, options);

    Dataset data;
    for (size_t input = 0; input < arrays.inputs.size(); ++input) {
        const bool scaled = arrays.inputs[input].type == DataType::U8 && scales_bytes(path);
        data.inputs.push_back(
            {.values = arrays.inputs[input], .scale = scaled ? preprocessing.inputs.at(input).byte_scale : 1});
    }
    within(path.string(), [&] { data.check(model.network); });
    if (arrays.targets) data.targets = *arrays.targets;
    data.output_targets = arrays.output_targets;
    if ((arrays.targets || !arrays.output_targets.empty()) && model.training) {
        const Criterion criterion(model.training->loss, model.network);
        within(arrays.targets_file.string(), [&] { data.check_targets(criterion); });
    }
    return data;
}

void warn_of_unscaled_bytes(const Path& path, const Dataset& data, const Model& model, const DataOptions& options) {
    if (!model.preprocessing || !options.warn) return;
    for (size_t input = 0; input < data.inputs.size(); ++input) {
        const double byte_scale = model.preprocessing->inputs.at(input).byte_scale;
        if (data.inputs[input].values.type != DataType::U8 || data.inputs[input].scale == byte_scale) continue;
        options.warn(fmt::format(
            "{}: the uint8 tensor '{}' is used unscaled, but this model expects bytes multiplied by {:.4g}; store "
            "scaled floats, or use a NumPy file",
            path.string(), model.network.graph().inputs()[input].name, byte_scale));
    }
}

}  // namespace

void print_warning(const std::string& message) { fmt::print(stderr, "Warning: {}\n", message); }

Dataset load_dataset(const Path& path, const Model& model, const DataOptions& options) {
    Dataset data = read_dataset(path, model, options);
    warn_of_unscaled_bytes(path, data, model, options);
    return data;
}

Dataset load_dataset(const Path& path, Model& model, const DataOptions& options) {
    Dataset data = load_dataset(path, std::as_const(model), options);
    if (!model.preprocessing) model.preprocessing = Preprocessing::fit(data);
    return data;
}

}  // namespace lamina
