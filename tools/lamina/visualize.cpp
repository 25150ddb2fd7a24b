#include <lamina/framework/core/fail.h>
#include <lamina/framework/training/inference.h>
#include <lamina/serialization/atomic_file.h>
#include <lamina/serialization/data_file.h>
#include <lamina/serialization/picture_file.h>

#include "commands.h"
#include "format.h"
#include "setup.h"

#include <algorithm>
#include <cmath>

namespace lamina::program {
namespace {

using Style = VisualizeCommand::Style;

/// What one picture shows.
struct Subject {
    size_t layer;
    bool is_filters;
    Tensor values{};  ///< Of feature maps, empty until they are computed.
};

std::vector<Subject> filters_of(const Network& network) {
    std::vector<Subject> subjects;
    const NamedTensors weights = network.get_weights();
    for (size_t layer = 0; layer < network.layers().size(); ++layer) {
        const auto found = std::ranges::find(weights, network.layers()[layer].name() + ".weight", &NamedTensor::name);
        if (found == weights.end() || found->tensor.shape.rank() != 4) continue;
        subjects.push_back({.layer = layer, .is_filters = true, .values = found->tensor});
        subjects.back().values.layout = Layout::ChannelsFirst;
    }
    return subjects;
}

std::vector<Subject> choose_subjects(const Network& network, const VisualizeCommand& command, bool is_folder) {
    const bool has_data = !command.data.path.empty();
    std::vector<Subject> subjects = is_folder || !has_data ? filters_of(network) : std::vector<Subject>{};
    for (size_t layer = 0; has_data && layer < network.layers().size(); ++layer)
        if (network.layers()[layer].output_shape().rank() == 3) subjects.push_back({layer, false});
    if (subjects.empty())
        fail("{}: no layer has {}", command.model.path, has_data ? "images as its output" : "2-D filters");

    if (command.layer) {
        const auto name_of = [&](const Subject& subject) { return network.layers()[subject.layer].name(); };
        std::vector<std::string> names;
        for (const Subject& subject : subjects)
            if (std::ranges::count(names, name_of(subject)) == 0) names.push_back(name_of(subject));
        std::erase_if(subjects, [&](const Subject& subject) { return name_of(subject) != *command.layer; });
        if (subjects.empty())
            fail("--layer: there are no {} named '{}'; the layers that have them are {}",
                 has_data ? "feature maps" : "filters", *command.layer, join(names));
    }
    if (!is_folder) subjects.resize(1);
    return subjects;
}

Dataset load_sample(Model& model, const VisualizeCommand& command) {
    const Dataset data = load_dataset(command.data.path, model, {.targets = Targets::Ignored});
    if (command.sample >= data.size())
        fail("--sample: {} has {}, numbered from 0, so there is no sample {}", command.data.path,
             counted(data.size(), "sample"), command.sample);
    return data.sample(command.sample);
}

void compute_maps(const Network& network, const Dataset& sample, std::vector<Subject>& subjects) {
    // The network's own outputs stay, since every layer must be read.
    Graph graph = network.graph();
    Names outputs = graph.outputs();
    for (const Subject& subject : subjects)
        if (const std::string& name = graph.layers()[subject.layer].name;
            !subject.is_filters && std::ranges::count(outputs, name) == 0)
            outputs.push_back(name);
    graph.set_outputs(outputs);

    Network exposed(graph, network.execution());
    exposed.set_weights(network.get_weights());
    announce(exposed);
    const NamedTensors maps = predict_all(exposed, sample);
    for (Subject& subject : subjects) {
        if (subject.is_filters) continue;
        const auto position = std::ranges::find(outputs, graph.layers()[subject.layer].name) - outputs.begin();
        subject.values = maps[position].tensor;
    }
}

/// Makes small cells large enough to see, as far as the whole still suits a screen.
Index suitable_zoom(const PictureGrid& grid) {
    constexpr Index wanted_cell = 64;
    constexpr Index longest_side = 2048;
    const Picture& cell = grid.cells.front();
    const Index fitting = longest_side / std::max(grid.rows() * cell.height, grid.columns * cell.width);
    return std::max(Index{1}, std::min(divide_up(wanted_cell, std::max(cell.height, cell.width)), fitting));
}

Picture draw(const Subject& subject, const VisualizeCommand& command) {
    const bool is_signed = command.style == Style::Auto ? subject.is_filters : command.style == Style::Signed;
    PictureGrid grid = is_signed ? signed_pictures(subject.values) : grey_pictures(subject.values);

    // A single row or column wraps, into a width that is a power of two as most counts of channels are.
    const Index cells = std::ssize(grid.cells);
    if (grid.columns == 1 || grid.rows() == 1)
        for (grid.columns = 1; grid.columns * grid.columns < cells;) grid.columns = std::min(2 * grid.columns, cells);

    const Index zoom = command.zoom.value_or(suitable_zoom(grid));
    for (Picture& cell : grid.cells) cell = enlarged(cell, zoom);
    const Index gap = grid.cells.front().width >= 32 ? 2 : 1;
    return mosaic(grid, {.column_gap = gap, .row_gap = gap});
}

/// Such as "002-conv2d_2-filters.png". The number keeps the files apart and in order.
std::string file_name(const Subject& subject, std::string layer_name) {
    std::ranges::replace(layer_name, '/', '_');
    return fmt::format("{:03}-{}-{}.png", subject.layer, layer_name, subject.is_filters ? "filters" : "maps");
}

}  // namespace

void run(const VisualizeCommand& command) {
    Model model = open_trained_model(command.model, command.data.path);
    const Path out = command.out;
    std::error_code absent;
    const bool is_folder = !out.has_extension() || std::filesystem::is_directory(out, absent);
    if (!is_folder) {
        if (!is_picture_path(out)) fail("{}: --out must end in .png, .jpg or .jpeg, or name a folder", command.out);
        refuse_to_overwrite(out, {command.model.path, command.model.weights, command.data.path});
        check_writable(out);
    }

    std::vector<Subject> subjects = choose_subjects(model.network, command, is_folder);
    const Dataset sample = command.data.path.empty() ? Dataset() : load_sample(model, command);
    if (is_folder) make_folders(out);
    if (sample.size() > 0) compute_maps(model.network, sample, subjects);

    for (const Subject& subject : subjects) {
        const std::string& layer = model.network.layers()[subject.layer].name();
        const Path path = is_folder ? out / file_name(subject, layer) : out;
        write_picture(path, within("layer '" + layer + "'", [&] { return draw(subject, command); }));
        fmt::print(stderr, "Wrote the {} of {} to {}\n", subject.is_filters ? "filters" : "feature maps", layer,
                   path.string());
    }
}

}  // namespace lamina::program
