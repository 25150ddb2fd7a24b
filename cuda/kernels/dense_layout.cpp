#include <lamina/cuda/kernels/dense_layout.h>
#include <lamina/framework/core/fail.h>
#include <lamina/framework/objective/loss.h>
#include <lamina/operators/losses/cross_entropy_op.h>

#include <algorithm>

namespace lamina::cuda {
namespace {

constexpr Index group_rows = 8;
constexpr Index vector_job_units = 64;

void place_layers(const DenseNetwork& network, DenseLayout& layout) {
    const Index fragments_in_tile = tile_side * tile_side * size_of(network.type) / DenseLayout::fragment_bytes;
    const auto take = [](Index& total, Index count) { return std::exchange(total, total + count); };
    for (const DenseNetwork::Layer& layer : network.layers) {
        const bool is_first = layout.places.empty();
        const Index units = tiles_of(layer.units);
        const Index inputs = tiles_of(layer.inputs);
        const Index sums = std::ssize(layer.backward.program.find(Operation::Sum));
        layout.places.push_back({.forward = take(layout.fragments, units * inputs * fragments_in_tile),
                                 .backward = take(layout.fragments, is_first ? 0 : units * inputs * fragments_in_tile),
                                 .activations = take(layout.tiles, is_first ? 2 * inputs : inputs),
                                 .deltas = take(layout.tiles, units),
                                 .sums = take(layout.summed_units, sums * units * tile_side),
                                 .first_job = take(layout.jobs, divide_up(units, layout.patch.units) *
                                                                    divide_up(inputs, layout.patch.inputs))});
    }
    layout.matrix_jobs = layout.jobs;
    for (size_t i = 0; i < network.layers.size(); ++i)
        for (const Index units = network.layers[i].units; const auto& [sum, parameter] : network.layers[i].vectors)
            layout.vectors.push_back({units, parameter, layout.places[i].sums + sum * tiles_of(units) * tile_side,
                                      take(layout.jobs, divide_up(units, vector_job_units))});
}

/// All but the slots; the kernel asserts that this is enough.
Index fixed_shared_bytes(const DenseNetwork& network, const DenseLayout& layout) {
    constexpr Index alignment = 256;
    const Index rows = layout.groups_in_slice * group_rows;
    const Index size = size_of(network.type);
    const auto operand = [&](Index width) { return rows * pitch_bytes(width, network.type); };

    Index layers = 0;
    for (const DenseNetwork::Layer& layer : network.layers) {
        const Index unit = rows * 4 + channel_bytes(layer.forward) + channel_bytes(layer.backward);
        layers += operand(layer.units) + tiles_of(layer.units) * tile_side * unit;
    }
    const Index update = layout.patch.units * layout.patch.inputs * block_size * (DenseLayout::warps * 4 + 2 * size);
    const Index loss = rows * (3 * network.layers.back().units + 2) * 4;
    return alignment + operand(network.layers.front().inputs) + loss + std::max(layers, update);
}

/// Whether the slots hold a fragment of every tile, and a thread's registers its products.
bool reserve_slots(const DenseNetwork& network, const Gpu& gpu, DenseLayout& layout) {
    constexpr Index fewest_slots = 3;
    constexpr Index most_products = 16;
    const Index widest = tiles_of(std::ranges::max(network.layers, {}, &DenseNetwork::Layer::units).units);
    if (divide_up(widest, DenseLayout::warps) * layout.groups_in_slice > most_products) return false;

    const Index fixed = fixed_shared_bytes(network, layout);
    for (const Index fragments : {64, 32}) {
        const Index slot_bytes = fragments * DenseLayout::fragment_bytes + 16;
        layout.slot_fragments = fragments;
        layout.slots = (gpu.most_shared_bytes - fixed) / slot_bytes;
        layout.shared_bytes = fixed + layout.slots * slot_bytes;
        if (layout.slots >= fewest_slots && fragments >= widest) return true;
    }
    return false;
}

/// Of the batch, in the weights' gradients.
Index fragments_deep(const DenseNetwork& network, const DenseLayout& layout) {
    return layout.groups * size_of(network.type) / 4;
}

DenseLayout lay_out(const DenseNetwork& network, const Gpu& gpu, Index groups_in_slice, DenseLayout::Patch patch) {
    DenseLayout layout{.groups_in_slice = groups_in_slice, .patch = patch};
    layout.slices = divide_up(network.batch_size, groups_in_slice * group_rows);
    layout.groups = round_up(layout.slices * groups_in_slice, 2);
    // The last block's errand warp is the clerk.
    layout.row_blocks = divide_up(layout.slices, divide_up(layout.slices, gpu.multiprocessors - 1));
    place_layers(network, layout);
    layout.blocks = std::min<Index>(gpu.multiprocessors, layout.row_blocks + layout.jobs);

    constexpr Index reads_in_flight = 20;
    const Index share = divide_up(fragments_deep(network, layout), DenseLayout::warps);
    layout.job_depth = divide_up(share, divide_up(share, reads_in_flight / (patch.units + patch.inputs)));
    layout.vector_depth = layout.slices <= 32 ? 8 : 16;
    return layout;
}

double real(Index count) { return static_cast<double>(count); }

// These two are rough fits to measurements on an H100.

double microseconds(const DenseNetwork& network, const DenseLayout& layout) {
    constexpr double fragment_from_cache = 1e-4;  // When all blocks read at once.
    const double groups = real(layout.groups_in_slice);
    const double each_weight = std::max(0.003 + 0.0015 * groups, fragment_from_cache * real(layout.row_blocks));
    const double slice = each_weight * real(layout.fragments) + real(std::ssize(network.layers)) * (0.4 + 0.2 * groups);

    const auto [units, inputs] = layout.patch;
    const Index depth = fragments_deep(network, layout);
    const double each_operand =
        std::max(0.006, fragment_from_cache * real(std::min(layout.matrix_jobs, layout.blocks)));
    const double job = 0.3 + 0.1 * real(units * inputs) + each_operand * real((units + inputs) * depth) +
                       0.2 * real(divide_up(depth, layout.job_depth * DenseLayout::warps));
    const double handovers = layout.row_blocks + layout.jobs > layout.blocks ? 2.7 : 2.1;
    return slice * real(divide_up(layout.slices, layout.row_blocks)) +
           job * real(divide_up(layout.jobs, layout.blocks)) + handovers;
}

double microseconds_in_separate_launches(const DenseNetwork& network) {
    double total = 5;
    for (const DenseNetwork::Layer& layer : network.layers)
        total += 7 + real(layer.units * size_of(network.type)) *
                         (4e-6 * real(network.batch_size) + 1e-5 * real(layer.inputs));
    return total;
}

}  // namespace

std::optional<DenseLayout> DenseLayout::of(const DenseNetwork& network, const Gpu& gpu) {
    // Each layer has code of its own, which takes time to compile and room in the instruction cache.
    constexpr size_t most_layers = 16;
    if (gpu.architecture != hopper || gpu.multiprocessors < 2 || network.layers.size() > most_layers)
        return std::nullopt;

    std::optional<DenseLayout> best;
    double to_beat = microseconds_in_separate_launches(network);
    for (const Index groups : {1, 2, 4})
        for (const Patch patch : {Patch{1, 1}, {1, 2}, {2, 2}, {2, 3}, {2, 4}, {3, 3}}) {
            DenseLayout layout = lay_out(network, gpu, groups, patch);
            if (const double time = microseconds(network, layout);
                time < to_beat && reserve_slots(network, gpu, layout)) {
                to_beat = time;
                best = std::move(layout);
            }
        }
    return best;
}

KernelSource dense_training_source(const DenseNetwork& network, const DenseLayout& layout) {
    std::string text = "#include <lamina/cuda/device/dense_training.cuh>\n";
    const auto print = [&](const std::string& name, const DenseFormulas& formulas) {
        text += print_formulas(name, formulas.program, formulas.layout);
        return name;
    };

    const Index outputs = network.layers.back().units;
    const CrossEntropyOp* const op = network.cross_entropy;
    const std::string loss =
        op ? fmt::format("dense::CrossEntropy<{}, {}, {}, {}>", outputs, network.loss->weighs_terms(),
                         op->smoothing() > 0,
                         network.loss->weighs_terms() && network.loss->reduction() == Reduction::Mean)
           : fmt::format("dense::PointwiseLoss<{}, {}>", outputs, print("LossFormulas", network.pointwise_loss));

    std::string layers = "dense::End<Loss>";
    for (size_t i = network.layers.size(); i-- > 0;) {
        const DenseNetwork::Layer& layer = network.layers[i];
        const std::string forward = print(fmt::format("Forward{}", i), layer.forward);
        const std::string backward = print(fmt::format("Backward{}", i), layer.backward);
        layers = fmt::format("dense::Layer<{}, {}, {}, {}, {}>", layer.inputs, layer.units, forward, backward, layers);
    }

    print("EntryFormulas", network.entry);
    print("FirstRule", network.matrix_rule);
    if (network.vector_rule) print("SecondRule", *network.vector_rule);
    text += fmt::format("struct Description {{\nusing T = {};\nusing Input = {};\nusing Target = {};\n",
                        device_name(network.type), device_name(network.inputs.type), device_name(network.targets.type));
    text += fmt::format("using Entry = EntryFormulas;\nusing Loss = {};\nusing Layers = {};\n", loss, layers);
    text += fmt::format("using MatrixRule = FirstRule;\nusing VectorRule = {};\n",
                        network.vector_rule ? "SecondRule" : "FirstRule");
    text += fmt::format("static constexpr bool has_one_rule = {}, draws_inputs = {};\n", !network.vector_rule,
                        network.draws_inputs);
    text += fmt::format("static constexpr int depth = {}, outputs = {}, vector_count = {};\n", network.layers.size(),
                        outputs, layout.vectors.size());
    text += fmt::format("static constexpr int groups = {}, slots = {}, slot_fragments = {}, shared_bytes = {};\n",
                        layout.groups_in_slice, layout.slots, layout.slot_fragments, layout.shared_bytes);
    text +=
        fmt::format("static constexpr int job_units = {}, job_inputs = {}, job_depth = {}, vector_depth = {};\n}};\n",
                    layout.patch.units, layout.patch.inputs, layout.job_depth, layout.vector_depth);
    return {.text = text, .kernel = "dense::train<dense::Network<Description>>", .approximates = true};
}

}  // namespace lamina::cuda
