#include <lamina/cuda/kernels/epilogue.h>
#include <lamina/cuda/kernels/meeting.h>
#include <lamina/cuda/kernels/product/layout.h>
#include <lamina/cuda/kernels/product/producer.h>
#include <lamina/cuda/kernels/product/source.h>
#include <lamina/cuda/runtime/cuda_backend.h>

#include <algorithm>

namespace lamina::cuda {
namespace {

EpilogueLoad load_of(const SweepProgram& epilogue, TensorRef result) {
    return {.lanes = lanes_for(result->type, result->columns()),
            .loads = std::ssize(epilogue.find(Operation::Element)) - 1,
            .stores = std::ranges::count_if(epilogue.stores, &SweepProgram::Store::per_element),
            .sums = std::ssize(epilogue.find(Operation::Sum))};
}

}  // namespace

// More than this would not fit in the crew's registers.
bool ProductProducer::accepts(const SweepProgram& epilogue) const {
    const EpilogueLoad load = load_of(epilogue, result());
    return suits_rows_of(*result(), epilogue) && load.sums <= 4 && load.loads <= 6;
}

LateBytes ProductProducer::map_of_source(const ProductTiling& tiling) const {
    const Index depth = ProductTiling::line_bytes / tiling.element_bytes;
    return product_.walk.is_plain
               ? map_of_boxes(operands_.source, 1, tiling.height(), depth)
               : map_of_windows(operands_.source, product_.across, product_.down, tiling.height(), depth);
}

LateBytes ProductProducer::map_of_weights(const ProductTiling& tiling) const {
    const Index depth = ProductTiling::line_bytes / tiling.element_bytes;
    return operands_.transposed_weights
               ? map_of_boxes(operands_.weights, product_.weight_taps, depth, std::min<Index>(tiling.width, depth))
               : map_of_boxes(operands_.weights, product_.weight_taps, tiling.width, depth);
}

Step ProductProducer::make_step(Schedule& /*schedule*/, const SweepProgram& epilogue) const {
    const ProductWalk& walk = product_.walk;
    const EpilogueLoad load = load_of(epilogue, result());
    const auto [tiling, ring, grid, shared_bytes] =
        choose_layout(walk, size_of(result()->type), load, gpu().multiprocessors);

    constexpr Index most_prefetched = Index{8} << 20;
    const TensorRef weights = operands_.weights.tensor;
    const bool reads_all = Index{walk.first_tap[walk.phases()]} == product_.weight_taps;
    const Index prefetched = reads_all && weights->bytes() <= most_prefetched ? weights->bytes() : 0;

    const Meeting meeting(epilogue, grid, walk.columns);
    const Launch launch{
        .grid = grid,
        .block = {Index{tiling.groups()} * 128},
        .arguments = {map_of_source(tiling), map_of_weights(tiling), by_value(walk), by_value(ring),
                      struct_of({weights, narrow(prefetched)}), formula_arguments(epilogue), meeting.argument()},
        .shared_bytes = shared_bytes,
        .cluster = {.z = tiling.splits},
        .starts_early = true};
    const KernelSource source =
        product_source(tiling, walk.phases() > 1, operands_.transposed_weights, epilogue, {load.lanes, result()});
    return {.run = launch.once_compiled(source, context_)};
}

}  // namespace lamina::cuda
