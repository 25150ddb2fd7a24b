#include <lamina/cuda/kernels/kernels.h>
#include <lamina/cuda/kernels/sources.h>
#include <lamina/cuda/runtime/launch.h>
#include <lamina/framework/core/fail.h>

#include <fmt/ranges.h>

namespace lamina::cuda {
namespace {

/// How a column is divided among threads.
struct Division {
    Index lanes;
    Index packs;  ///< In a sample.
    Index packs_per_thread;

    explicit Division(const Gather::Column& column) {
        // A large batch needs more loads in flight than the GPU has threads. A small one ends sooner with one each.
        constexpr Index many_packs = Index{1} << 19;
        const Index width = column.batch->shape.without_first().size();
        lanes = lanes_for(column.batch->type, column.picture ? width / column.picture->height : width);
        packs = width / lanes;
        packs_per_thread = column.batch->shape[0] * packs >= many_packs ? 4 : 1;
    }
};

std::string picture_source(const PictureMap& map) {
    return fmt::format(
        "static constexpr PictureMap picture() {{ return {{.height = {}, .width = {}, .channels = {}, .row_reach = {}, "
        ".column_reach = {}, .flips = {}, .gains = {{{:a}}}, .offsets = {{{:a}}}}}; }}",
        map.height, map.width, map.channels, map.row_reach, map.column_reach, map.flips, fmt::join(map.gains, ", "),
        fmt::join(map.offsets, ", "));
}

std::string column_source(const std::string& name, const Gather::Column& column) {
    const Division division(column);
    return fmt::format(R"(
struct {} {{
    using From = {};
    using To = {};
    static constexpr unsigned lanes = {}, packs = {}, packs_per_thread = {}, ring_rows = {};
    {}
}};)",
                       name, device_name(column.samples.type), device_name(column.batch->type), division.lanes,
                       division.packs, division.packs_per_thread, column.is_streamed ? column.samples.shape[0] : 0,
                       column.picture ? picture_source(*column.picture)
                                      : fmt::format("static constexpr float scale = {:a};", column.scale));
}

}  // namespace

KernelSource gather_source(const Gather& gather) {
    std::string text = "#include <lamina/cuda/device/gather.cuh>";
    std::vector<std::string> names;
    for (const Gather::Column& column : gather.columns) {
        names.push_back(fmt::format("Column{}", names.size()));
        text += column_source(names.back(), column);
    }
    return {text, fmt::format("gather<{}>", fmt::join(names, ", "))};
}

Step make_gather_step(const CudaContext& context, const Gather& gather) {
    const Index count = gather.columns.front().batch->shape[0];
    Launch launch{.kernel = load_kernel(gather_source(gather)),
                  .grid = {0},
                  .arguments = {gather.order.data, gather.position.data, narrow(count), gather.seed.data},
                  .starts_early = true};
    for (const Gather::Column& column : gather.columns) {
        const Division division(column);
        launch.grid.x += divide_up(count * division.packs, block_size * division.packs_per_thread);
        launch.arguments.emplace_back(column.samples.data);
    }
    for (const Gather::Column& column : gather.columns) launch.arguments.emplace_back(column.batch);
    return {.run = launch.on(context)};
}

}  // namespace lamina::cuda
