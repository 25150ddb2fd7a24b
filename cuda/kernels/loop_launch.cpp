#include <lamina/cuda/kernels/loop_launch.h>
#include <lamina/cuda/kernels/sizes.h>
#include <lamina/framework/core/fail.h>

#include <algorithm>
#include <bit>

namespace lamina::cuda {
namespace {

using strided::Axis;
using strided::Loop;
using strided::Nest;
using Function = LoopVariant::Function;

/// The widest pack in which an operand can be walked along `axis`, where its stride is 1.
Index widest_pack(const Loop& loop, size_t operand, const Axis& axis) {
    const Index bytes = size_of(loop.type(operand));
    Index multiples = 16 / bytes | axis.extent | std::bit_cast<std::intptr_t>(loop.data(operand)) / bytes;
    for (const Nest* nest : {&loop.kept(), &loop.folded()})
        for (const Axis& other : *nest)
            if (other.strides != axis.strides) multiples |= other.strides[operand];
    return multiples & -multiples;
}

/// Chooses the packs along the nest's innermost axis, and makes that axis count them.
void pack_innermost(const Loop& loop, Nest& nest, Index most_lanes, LoopVariant& variant) {
    Axis axis = nest.take_innermost();
    variant.lanes = axis.extent > 1 ? most_lanes : 1;
    for (size_t i = 0; i < loop.tensors().size(); ++i) {
        if (axis.strides[i] == 0)
            variant.broadcasts |= 1U << i;
        else
            variant.lanes = std::min(variant.lanes, axis.strides[i] == 1 ? widest_pack(loop, i, axis) : 1);
    }
    if (variant.lanes == 1) variant.broadcasts = 0;
    axis.extent /= variant.lanes;
    for (Index& stride : axis.strides) stride *= variant.lanes;
    nest.append(axis);
}

Walk walk_of(const Nest& nest) {
    Walk walk;
    walk.size = narrow(nest.size());
    size_t position = nest.rank();
    for (const Axis& axis : nest) {
        walk.extents[--position] = Divisor(narrow(std::max<Index>(axis.extent, 1)));
        std::ranges::transform(axis.strides, walk.strides[position].offsets, narrow);
    }
    return walk;
}

/// Steps along `axis` a tile at a time.
Axis in_tiles(Axis axis, Index side) {
    axis.extent = divide_up(axis.extent, side);
    for (Index& stride : axis.strides) stride *= side;
    return axis;
}

LoopVariant variant_of(const Loop& loop) {
    LoopVariant variant{.formula = loop.formula(),
                        .fold = loop.fold(),
                        .arithmetic = loop.arithmetic_type(),
                        .blends = loop.blends(),
                        .mirrors = loop.mirror() != nullptr};
    std::ranges::transform(loop.tensors(), variant.types.begin(), &TensorView::type);
    if (loop.only_moves()) {
        constexpr std::array by_size{DataType::U8, DataType::U16, DataType::U32, DataType::U64};
        variant.arithmetic = by_size.at(std::countr_zero(static_cast<size_t>(size_of(loop.type(0)))));
        variant.types.fill(variant.arithmetic);
    }
    return variant;
}

}  // namespace

LoopLaunch::LoopLaunch(const Loop& loop, Index multiprocessors) {
    for (const TensorRef tensor : loop.tensors())
        if (tensor->size() > max_elements)
            fail("the GPU computes on tensors of at most {} elements, not {}; work on slices", max_elements,
                 to_string(tensor->shape));

    arguments_.constants = loop.constants();
    if (loop.fold() != strided::Fold::None)
        plan_fold(loop, variant_of(loop), multiprocessors);
    else if (input_count(loop.formula()) == 1 && loop.crossing_axis() < loop.kept().rank())
        plan_transpose(loop, variant_of(loop));
    else
        plan_map(loop, variant_of(loop));
}

void LoopLaunch::plan_map(const Loop& loop, LoopVariant variant) {
    Nest kept = loop.kept();
    pack_innermost(loop, kept, 16, variant);
    arguments_.kept = walk_of(kept);

    // Narrow packs keep the memory busy only if each thread has several.
    const Index packs = std::clamp<Index>(32 / (variant.lanes * size_of(loop.type(0))), 2, 8);
    variant.kept_rank = kept.rank();
    variant.sizes = {packs};
    passes_[pass_count_++] = {variant, {divide_up(kept.size(), packs * block_size)}, {block_size}};
}

void LoopLaunch::plan_transpose(const Loop& loop, LoopVariant variant) {
    Nest tiles = loop.kept();
    const Axis rows = tiles.remove(loop.crossing_axis());
    const Axis columns = tiles.take_innermost();

    // Square, unless one side is short.
    const Index side = size_of(loop.type(1)) > 4 ? 32 : 64;
    const Index width = rows.extent < std::min(side, columns.extent)
                            ? side * side / power_of_two_from(rows.extent)
                            : std::min(side, power_of_two_from(columns.extent));
    const Index height = side * side / width;
    tiles.append(in_tiles(rows, height));
    tiles.append(in_tiles(columns, width));
    arguments_.kept = walk_of(tiles);

    Nest cut;
    cut.append(rows);
    cut.append(columns);
    arguments_.folded = walk_of(cut);

    const Index each_thread = side * side / block_size;
    variant.function = Function::Transpose;
    variant.kept_rank = tiles.rank();
    variant.lanes = std::min(widest_pack(loop, 0, columns), each_thread);
    variant.sizes = {height, width, widest_pack(loop, 1, rows)};
    passes_[pass_count_++] = {variant, {tiles.size()}, {block_size}};
}

void LoopLaunch::plan_fold(const Loop& loop, LoopVariant variant, Index multiprocessors) {
    constexpr Index most_lanes = 8;   // More partials would not fit shared memory.
    constexpr Index least_packs = 4;  // For each thread.

    Nest kept = loop.kept();
    Nest folded = loop.folded();
    variant.function = Function::Fold;
    variant.packs_folded = loop.folds_innermost();
    pack_innermost(loop, variant.packs_folded ? folded : kept, most_lanes, variant);
    variant.kept_rank = kept.rank();
    variant.folded_rank = folded.rank();
    arguments_.kept = walk_of(kept);
    arguments_.folded = walk_of(folded);

    const Index neighbours = variant.packs_folded ? 1 : std::min(warp_size, power_of_two_from(kept.size()));
    const Index team = std::min(power_of_two_from(folded.size() / (2 * least_packs)), block_size / neighbours);
    const Index teams = block_size / team;
    const Index blocks = divide_up(kept.size(), teams);

    // Too few outputs to occupy the GPU: their elements are split into parts, at the price of a second launch.
    const Index useful_parts = folded.size() / (team * least_packs * 4);
    const Index parts = std::max<Index>(std::min(4 * multiprocessors / blocks, useful_parts), 1);
    arguments_.parts = narrow(parts);
    passes_[pass_count_++] = {
        variant, {blocks, parts}, variant.packs_folded ? Extent{team, teams} : Extent{teams, team}};
    if (parts == 1) return;

    constexpr Index largest_partial = sizeof(strided::Partial<strided::Fold::ArgMax, double>);
    scratch_bytes_ = parts * loop.kept().size() * largest_partial;
    const Index mergers = std::min(power_of_two_from(parts), block_size);
    variant.function = Function::MergeParts;
    passes_[pass_count_++] = {variant, {divide_up(kept.size(), block_size / mergers)}, {mergers, block_size / mergers}};
}

void LoopLaunch::load_kernels() {
    for (Pass& pass : std::span(passes_.data(), pass_count_)) pass.kernel = loop_kernel(pass.variant);
}

void LoopLaunch::enqueue(const Loop& loop, void* scratch, cudaStream_t stream) const {
    LoopArguments arguments = arguments_;
    for (size_t i = 0; i < loop.tensors().size(); ++i) arguments.data[i] = loop.data(i);
    arguments.mirror = loop.mirror() ? loop.mirror()->data : nullptr;
    arguments.partials = scratch;

    void* address = &arguments;
    for (const Pass& pass : passes())
        check(cudaLaunchKernel(pass.kernel, dim3(narrow(pass.grid.x), narrow(pass.grid.y)),
                               dim3(narrow(pass.block.x), narrow(pass.block.y)), &address, 0, stream));
}

}  // namespace lamina::cuda
