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
                        .mirrors = loop.mirror() != nullptr,
                        .propagates_nan = loop.constants().propagates_nan};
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

    arguments_[0].constants = loop.constants();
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
    arguments_[0].kept = walk_of(kept);

    // Narrow packs keep the memory busy only if each thread has several.
    const Index packs = std::clamp<Index>(32 / (variant.lanes * size_of(loop.type(0))), 2, 8);
    variant.kept_rank = kept.rank();
    variant.sizes = {packs, 1};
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
    arguments_[0].kept = walk_of(tiles);

    Nest cut;
    cut.append(rows);
    cut.append(columns);
    arguments_[0].folded = walk_of(cut);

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
    arguments_[0].kept = walk_of(kept);
    arguments_[0].folded = walk_of(folded);

    const Index neighbours = variant.packs_folded ? 1 : std::min(warp_size, power_of_two_from(kept.size()));

    // Along a row, more members read more of each cache line at once.
    const Index members =
        variant.packs_folded ? std::bit_floor(narrow(folded.size() / least_packs)) : folded.size() / (2 * least_packs);
    const Index team = std::min(power_of_two_from(members), block_size / neighbours);
    const Index teams = block_size / team;
    const Index blocks = divide_up(kept.size(), teams);

    // Too few outputs to occupy the GPU: their elements are split into parts, at the price of a second launch.
    const Index useful_parts = folded.size() / (team * least_packs * 4);
    const Index parts = std::max<Index>(std::min(4 * multiprocessors / blocks, useful_parts), 1);
    arguments_[0].parts = narrow(parts);
    passes_[pass_count_++] = {
        variant, {blocks, parts}, variant.packs_folded ? Extent{team, teams} : Extent{teams, team}};
    if (parts == 1) return;

    constexpr Index largest_partial = sizeof(strided::Partial<strided::Fold::ArgMax, double>);
    scratch_bytes_ = parts * loop.kept().size() * largest_partial;
    const Index mergers = std::min(power_of_two_from(parts), block_size);
    variant.function = Function::MergeParts;
    passes_[pass_count_++] = {variant, {divide_up(kept.size(), block_size / mergers)}, {mergers, block_size / mergers}};
}

bool LoopLaunch::join(const LoopLaunch& other) {
    constexpr Index most_blocks = 1024;  // Beyond that, the idle blocks of a shorter loop cost more than a launch.
    Pass& own = passes_[0];
    const Extent grid{std::max(own.grid.x, other.passes_[0].grid.x), own.grid.y + 1};
    LoopVariant wanted = other.passes_[0].variant;
    wanted.sizes[1] = own.grid.y;
    if (wanted.function != Function::Map || wanted != own.variant) return false;
    if (grid.x > most_blocks || grid.y > std::ssize(arguments_)) return false;

    arguments_.at(own.grid.y) = other.arguments_[0];
    own.variant.sizes[1] = grid.y;
    own.grid = grid;
    return true;
}

void LoopLaunch::load_kernels() {
    for (Pass& pass : std::span(passes_.data(), pass_count_)) pass.kernel = loop_kernel(pass.variant);
}

void LoopLaunch::enqueue(std::span<const Loop> loops, void* scratch, cudaStream_t stream) const {
    std::array arguments = arguments_;
    for (size_t k = 0; k < loops.size(); ++k) {
        for (size_t i = 0; i < loops[k].tensors().size(); ++i) arguments[k].data[i] = loops[k].data(i);
        arguments[k].mirror = loops[k].mirror() ? loops[k].mirror()->data : nullptr;
        arguments[k].partials = scratch;
    }

    void* address = arguments.data();
    for (const Pass& pass : passes()) {
        const Launch launch{.kernel = pass.kernel, .grid = pass.grid, .block = pass.block, .starts_early = true};
        launch.enqueue(&address, stream);
    }
}

}  // namespace lamina::cuda
