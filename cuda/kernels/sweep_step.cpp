#include <lamina/cuda/kernels/kernels.h>
#include <lamina/cuda/kernels/sources.h>
#include <lamina/cuda/runtime/cuda_backend.h>
#include <lamina/cuda/runtime/launch.h>

#include <algorithm>

namespace lamina::cuda {
namespace {

Index lanes_of(const SweepProgram& program) {
    const Index extent = program.channels > 1 ? program.channels : program.size;
    Index lanes = 1;
    for (const size_t i : program.find(Operation::Element))
        lanes = std::max(lanes, lanes_for(program.instructions[i].tensor->type, extent));
    for (const auto& store : program.stores)
        if (store.per_element()) lanes = std::max(lanes, lanes_for(store.tensor->type, extent));

    // The sums of a block meet in 48 KiB of shared memory.
    while (lanes > 1 && lanes * std::ssize(program.find(Operation::Sum)) > 40) lanes /= 2;
    return lanes;
}

// As many blocks as run at once, or as there are rows for. Blocks that sum are narrow, to leave few partial sums.
void shape_launch(Launch& launch, Index rows, Index packs_in_row, bool sums) {
    const Index widest = sums ? 8 : 64;
    launch.grid.x = divide_up(packs_in_row, widest);
    launch.block.x = divide_up(packs_in_row, launch.grid.x);
    launch.block.y = std::clamp<Index>(rows, 1, block_size / launch.block.x);

    int blocks_on_multiprocessor = 0;
    check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks_on_multiprocessor, launch.kernel, block_size, 0));
    const Index resident = Index{gpu().multiprocessors} * std::min(blocks_on_multiprocessor, sums ? 4 : 8);
    const Index rows_for_thread = sums ? 4 : 1;
    launch.grid.y =
        std::max<Index>(1, std::min(divide_up(rows, launch.block.y * rows_for_thread), resident / launch.grid.x));
}

void add_formula_arguments(std::vector<Argument>& arguments, const SweepProgram& program) {
    for (const auto& instruction : program.instructions) {
        if (instruction.tensor) arguments.insert(arguments.end(), {instruction.tensor, narrow(instruction.offset())});
        if (instruction.operation == Operation::Constant)
            arguments.emplace_back(static_cast<float>(instruction.constant));
    }
    for (const auto& store : program.stores) arguments.emplace_back(store.tensor);
    for (const auto& [counter, amount] : program.increments)
        arguments.insert(arguments.end(), {counter, static_cast<long long>(amount)});
}

}  // namespace

Step make_sweep_step(const CudaContext& context, Schedule& schedule, const SweepProgram& program) {
    const Index lanes = lanes_of(program);
    const Index packs_in_row = program.channels > 1 ? program.channels / lanes : 1;
    const Index rows = program.size / lanes / packs_in_row;
    const Index sums = std::ssize(program.find(Operation::Sum));

    Launch launch{.kernel = load_kernel(sweep_source(program, lanes))};
    shape_launch(launch, rows, packs_in_row, sums > 0);

    // Short-lived blocks move memory a few percent faster, unless they have to meet at the end.
    constexpr Index tallest_grid = 65535;
    if (!program.has_ending())
        launch.grid.y = std::clamp(divide_up(rows, launch.block.y * 4), launch.grid.y, tallest_grid);

    const bool blocks_meet = program.has_ending() && launch.grid.y > 1;
    const TensorRef partial_sums =
        schedule.scratch(blocks_meet ? launch.grid.y * sums * packs_in_row * lanes * Index{sizeof(float)} : 0);
    const Tensor arrivals = Tensor::zeros({blocks_meet ? launch.grid.x : 0}, DataType::U32, Device::Cuda);

    launch.arguments = {narrow(rows), narrow(packs_in_row), partial_sums, arrivals.data};
    add_formula_arguments(launch.arguments, program);
    return {.scratch = partial_sums, .run = [run = launch.on(context), arrivals] { run(); }};
}

}  // namespace lamina::cuda
