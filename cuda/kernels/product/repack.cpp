#include <lamina/cuda/kernels/product/repack.h>
#include <lamina/cuda/kernels/sizes.h>

#include <fmt/format.h>

namespace lamina::cuda {
namespace {

constexpr const char* header = "#include <lamina/cuda/device/repack.cuh>";

void add_copy(PlanBuilder& plan, std::string name, TensorRef source, TensorRef copy, Launch launch) {
    launch.arguments.insert(launch.arguments.begin(), {source, copy});
    launch.starts_early = true;
    plan.add({.kernel = std::move(name), .reads = {source}, .writes = {copy}, .run = launch.on(CudaContext::of(plan))});
}

}  // namespace

KernelSource widen_rows_source(DataType type, Index lanes) {
    return {header, fmt::format("widen_rows<{}, {}>", device_name(type), lanes)};
}

KernelSource trim_source(DataType type) { return {header, fmt::format("trim<{}>", device_name(type))}; }

KernelSource swap_ends_source(DataType type) { return {header, fmt::format("swap_ends<{}>", device_name(type))}; }

Index aligned_length(Index length, DataType type) {
    constexpr Index sector_bytes = 32;
    return length * size_of(type) % cell_bytes == 0 ? length : round_up(length, sector_bytes / size_of(type));
}

TensorRef padded(PlanBuilder& plan, TensorRef tensor, Index rows, Index columns) {
    if (rows == tensor->rows() && columns == tensor->columns()) return tensor;

    const TensorRef copy = plan.tensor({rows, columns}, Element::Compute);
    const Index cells = columns * size_of(copy->type) / cell_bytes;
    add_copy(plan, "align rows", tensor, copy,
             {.kernel = load_kernel(widen_rows_source(tensor->type, lanes_for(tensor->type, tensor->columns()))),
              .grid = {divide_up(rows * cells, block_size)},
              .arguments = {narrow(tensor->rows()), narrow(tensor->columns()), narrow(rows), narrow(cells)}});
    return copy;
}

PitchedRows RowAligner::aligned(PlanBuilder& plan, TensorRef tensor) {
    TensorRef& made = padded_[tensor];
    if (!made) made = padded(plan, tensor, tensor->rows(), aligned_length(tensor->columns(), tensor->type));
    return {made, tensor->columns()};
}

void trim(PlanBuilder& plan, const PitchedRows& source, TensorRef result) {
    add_copy(plan, "trim rows", source.tensor, result,
             {.kernel = load_kernel(trim_source(result->type)),
              .grid = {divide_up(result->size(), block_size)},
              .arguments = {narrow(result->size()), narrow(source.columns), narrow(source.tensor->columns())}});
}

PitchedRows with_ends_swapped(PlanBuilder& plan, TensorRef weight) {
    constexpr Index side = 32;
    const Index outer = weight->shape[0];
    const Index inner = weight->columns();
    const Index taps = weight->rows() / outer;
    const TensorRef copy = plan.tensor({inner * taps, aligned_length(outer, weight->type)}, Element::Compute);
    add_copy(plan, "transpose weight", weight, copy,
             {.kernel = load_kernel(swap_ends_source(weight->type)),
              .grid = {divide_up(inner, side) * divide_up(outer, side), taps},
              .block = {side, block_size / side},
              .arguments = {narrow(outer), narrow(taps), narrow(inner), narrow(copy->columns())}});
    return {copy, outer};
}

}  // namespace lamina::cuda
