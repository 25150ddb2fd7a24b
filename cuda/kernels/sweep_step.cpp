#include <lamina/cuda/kernels/formula_printer.h>
#include <lamina/cuda/kernels/kernels.h>
#include <lamina/cuda/kernels/meeting.h>
#include <lamina/cuda/kernels/sizes.h>
#include <lamina/cuda/kernels/sources.h>
#include <lamina/cuda/kernels/sweep_launch.h>
#include <lamina/cuda/runtime/cuda_backend.h>

#include <algorithm>
#include <numeric>

namespace lamina::cuda {
namespace {

/// Whether it does for each element, and stores no mask, which needs whole packs.
bool divides(const SweepProgram& program) {
    const auto is_for_elements = [&](size_t i) {
        return program.instructions[i].stage == SweepProgram::Stage::Element;
    };
    return std::ranges::any_of(program.find(Operation::Divide), is_for_elements) &&
           std::ranges::none_of(program.stores, [&](const auto& store) { return program.is_mask(store.tensor); });
}

Index lanes_of(const SweepProgram& program) {
    // A pack may run on into the next row, unless its lanes have sums for their channels.
    const Index extent = program.channels > 1 && program.has_ending() ? program.channels : program.size;
    Index lanes = 1;
    const auto widen_for = [&](TensorRef tensor) {
        if (!program.is_mask(tensor)) lanes = std::max(lanes, lanes_for(tensor->type, extent));
    };
    for (const size_t i : program.find(Operation::Element)) widen_for(program.instructions[i].tensor);
    for (const auto& store : program.stores)
        if (store.per_element()) widen_for(store.tensor);

    // Stores of over 16 bytes from each thread would each fill only half of every sector that they touch.
    for (const auto& store : program.stores)
        if (store.per_element()) lanes = std::min(lanes, cell_bytes / size_of(store.tensor->type));

    // Divisions are slow, and wait for each other in a thread. A small sweep of them is better spread thin.
    const Index enough_packs = Index{gpu().multiprocessors} * block_size * 4;
    while (lanes > 1 && program.size / lanes < enough_packs && divides(program)) lanes /= 2;
    return lanes_with_room(lanes, std::ssize(program.find(Operation::Sum)));
}

/// Blocks that meet at the end are narrow, to leave few partial sums, unless one row of wider ones fills the GPU.
Index width_of_meeting_blocks(Index packs_in_row, Index lanes) {
    // Eight short packs use only a part of the sectors that they touch. Long rows leave few sums even with more.
    Index least = 8;
    while (least * lanes < 32 && 2 * least * least <= packs_in_row) least *= 2;
    const Index filling = packs_in_row / (Index{gpu().multiprocessors} * 4);
    return std::bit_floor(narrow(std::clamp<Index>(filling, least, block_size)));
}

void shape_launch(Launch& launch, bool has_ending, Index rows, Index packs_in_row, Index lanes) {
    launch.grid.x = divide_up(packs_in_row, has_ending ? width_of_meeting_blocks(packs_in_row, lanes) : warp_size);
    launch.block.x = divide_up(packs_in_row, launch.grid.x);
    launch.block.y = block_size / launch.block.x;

    // They are also no more than run at once. Otherwise short-lived blocks move memory a few percent faster.
    constexpr Index tallest_grid = 65535;
    Index most = tallest_grid;
    if (has_ending) {
        int resident = 0;
        check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&resident, launch.kernel, block_size, 0));
        most = Index{gpu().multiprocessors} * std::min(resident, 4) / launch.grid.x;
    }
    launch.grid.y = std::max<Index>(1, std::min(divide_up(rows, launch.block.y * 4), most));
}

}  // namespace

KernelSource sweep_source(const SweepProgram& program, Index lanes) {
    return {"#include <lamina/cuda/device/sweep.cuh>\n" + print_formulas("Formulas", program, {lanes}),
            "sweep<Formulas>"};
}

Index lanes_with_room(Index lanes, Index sums) {
    // The sums of a block meet in 48 KiB of shared memory.
    while (lanes > 1 && lanes * sums > 44) lanes /= 2;
    return lanes;
}

Step SweepLaunch::make_step(const CudaContext& context) const {
    const Index packs_in_row = channels > 1 ? channels / lanes : 1;
    const Index rows = size / lanes / packs_in_row;

    Launch launch{.kernel = load_kernel(source), .starts_early = true};
    shape_launch(launch, has_ending, rows, packs_in_row, lanes);
    const Meeting meeting(has_ending, sums, launch.grid, packs_in_row * lanes);
    const LateBytes order = goes_backwards ? struct_of({narrow((rows - 1) * packs_in_row), narrow(-packs_in_row)})
                                           : struct_of({0U, narrow(packs_in_row)});
    launch.arguments = {formulas, narrow(rows), narrow(packs_in_row), order, meeting.argument()};
    return {.run = launch.on(context)};
}

Step make_sweep_step(const CudaContext& context, const SweepProgram& program) {
    const Index lanes = lanes_of(program);

    // After a sweep that only sums, another usually takes the same tensors, from the end that this leaves in the cache.
    const bool only_sums = std::ranges::none_of(program.stores, &SweepProgram::Store::per_element);
    const SweepLaunch launch{.source = sweep_source(program, lanes),
                             .formulas = formula_arguments(program),
                             .size = program.size,
                             .channels = program.channels > 1 ? std::lcm(program.channels, lanes) : 1,
                             .lanes = lanes,
                             .sums = std::ssize(program.find(Operation::Sum)),
                             .has_ending = program.has_ending(),
                             .goes_backwards = !only_sums};
    return launch.make_step(context);
}

}  // namespace lamina::cuda
