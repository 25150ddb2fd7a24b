#include <lamina/cuda/kernels/loop_source.h>

#include <fmt/format.h>

#include <map>

namespace lamina::cuda {

KernelSource loop_source(const LoopVariant& variant) {
    const std::string text = fmt::format(
        R"(#include <lamina/cuda/device/loop.cuh>
struct Spec {{
    using Real = {};
    using Output = {};
    using First = {};
    using Second = {};
    using Third = {};
    static constexpr auto formula = lamina::strided::Formula({});
    static constexpr auto fold = lamina::strided::Fold({});
    static constexpr bool blends = {}, mirrors = {}, propagates_nan = {}, packs_folded = {};
    static constexpr int broadcasts = {}, lanes = {}, kept_rank = {}, folded_rank = {};
}};
)",
        device_name(variant.arithmetic), device_name(variant.types[0]), device_name(variant.types[1]),
        device_name(variant.types[2]), device_name(variant.types[3]), static_cast<int>(variant.formula),
        static_cast<int>(variant.fold), variant.blends, variant.mirrors, variant.propagates_nan, variant.packs_folded,
        variant.broadcasts, variant.lanes, variant.kept_rank, variant.folded_rank);

    constexpr std::array names{"map_loop", "transpose_loop", "fold_loop", "merge_parts"};
    std::string kernel = fmt::format("lamina::cuda::{}<Spec", names.at(static_cast<size_t>(variant.function)));
    for (const Index size : variant.sizes)
        if (size > 0) kernel += fmt::format(", {}", size);
    return {text, kernel + ">"};
}

const void* loop_kernel(const LoopVariant& variant) {
    thread_local std::map<LoopVariant, const void*> known;
    const void*& kernel = known[variant];
    if (!kernel) kernel = load_kernel(loop_source(variant));
    return kernel;
}

}  // namespace lamina::cuda
