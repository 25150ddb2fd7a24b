#include <lamina/cuda/kernels/product/repack.h>

#include <fmt/format.h>

namespace lamina::cuda {
namespace {

constexpr const char* header = "#include <lamina/cuda/device/repack.cuh>";

TensorRef pitched_tensor(PlanBuilder& plan, Index rows, Index columns, DataType type) {
    constexpr Index sector_bytes = 32;
    const Index unit = sector_bytes / size_of(type);
    return plan.tensor({rows, divide_up(columns, unit) * unit}, Element::Compute);
}

void add_copy(PlanBuilder& plan, std::string name, TensorRef source, TensorRef copy, Launch launch) {
    launch.arguments.insert(launch.arguments.begin(), {source, copy});
    launch.starts_early = true;
    plan.add({.kernel = std::move(name), .reads = {source}, .writes = {copy}, .run = launch.on(CudaContext::of(plan))});
}

}  // namespace

KernelSource widen_rows_source(DataType type, Index lanes) {
    return {header, fmt::format("widen_rows<{}, {}>", device_name(type), lanes)};
}

KernelSource swap_ends_source(DataType type) { return {header, fmt::format("swap_ends<{}>", device_name(type))}; }

PitchedRows with_aligned_rows(PlanBuilder& plan, TensorRef tensor) {
    const Index columns = tensor->columns();
    if (columns * size_of(tensor->type) % 16 == 0) return {tensor, columns};

    const TensorRef copy = pitched_tensor(plan, tensor->rows(), columns, tensor->type);
    const Index lanes = lanes_for(tensor->type, columns);
    const Index cells = copy->columns() * size_of(copy->type) / 16;
    add_copy(plan, "align rows", tensor, copy,
             {.kernel = load_kernel(widen_rows_source(tensor->type, lanes)),
              .grid = {divide_up(tensor->rows() * cells, block_size)},
              .arguments = {narrow(tensor->rows()), narrow(columns), narrow(cells)}});
    return {copy, columns};
}

PitchedRows with_ends_swapped(PlanBuilder& plan, TensorRef weight) {
    constexpr Index side = 32;
    const Index outer = weight->shape[0];
    const Index inner = weight->columns();
    const Index taps = weight->rows() / outer;
    const TensorRef copy = pitched_tensor(plan, inner * taps, outer, weight->type);
    add_copy(plan, "transpose weight", weight, copy,
             {.kernel = load_kernel(swap_ends_source(weight->type)),
              .grid = {divide_up(inner, side) * divide_up(outer, side), taps},
              .block = {side, block_size / side},
              .arguments = {narrow(outer), narrow(taps), narrow(inner), narrow(copy->columns())}});
    return {copy, outer};
}

}  // namespace lamina::cuda
