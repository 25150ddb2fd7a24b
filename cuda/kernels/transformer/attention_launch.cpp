#include <lamina/cuda/kernels/transformer/transformer.h>
#include <lamina/cuda/runtime/cuda_backend.h>
#include <lamina/framework/core/fail.h>

#include <algorithm>
#include <cmath>

namespace lamina::cuda {
namespace {

constexpr Index rows_per_warp = 16;

std::string print(const AttentionMap& map) {
    const auto columns = [](AttentionMap::Columns part) { return fmt::format("{{{}, {}}}", part.first, part.pitch); };
    return fmt::format("{{{}, {}, {}, {}, {}, {}, {}, {}, {}, {:a}F}}", map.queries, map.keys, map.heads, map.key_heads,
                       map.head_size, columns(map.query), columns(map.key), columns(map.value), map.causal,
                       map.dropout);
}

}  // namespace

AttentionLaunch::AttentionLaunch(const Problem& problem, Pass pass, int architecture, Index most_shared_bytes)
    : problem_(problem), pass_(pass), type_(resolve(Element::Compute, problem.precision)) {
    // Wider sums would not fit in the registers. Each slice of a wider head computes the scores again.
    const Index head_size = problem.map.head_size;
    const Index widest = type_ == DataType::F32 && pass == Pass::KeyDeltas ? 64 : 128;
    uses_groups_ = architecture == hopper && type_ != DataType::F32 && head_size > 32 && head_size <= 256;
    slices_ = divide_up(head_size, widest);
    width_ = round_up(divide_up(head_size, slices_), uses_groups_ ? 64 : 16);
    if (uses_groups_) return;

    const Index owned = pass == Pass::KeyDeltas ? problem.map.keys : problem.map.queries;
    const Index streamed = pass == Pass::KeyDeltas ? problem.map.queries : problem.map.keys;
    while (warps_ > 1 && owned <= warps_ / 2 * rows_per_warp && !problem.is_cached) warps_ /= 2;
    while (passing_ > 16 && (streamed <= passing_ / 2 || shared_bytes() > most_shared_bytes / 3)) passing_ /= 2;
    while (warps_ > 1 && shared_bytes() > most_shared_bytes) warps_ /= 2;
    if (shared_bytes() > most_shared_bytes)
        fail("heads of {} features in {} do not fit in this GPU's shared memory; use more and smaller heads", head_size,
             to_string(problem.precision));
}

Index AttentionLaunch::shared_bytes() const {
    const Index row_bytes = width_ * slices_ * size_of(type_) + (uses_groups_ ? 0 : 16);
    const Index own_rows = warps_ * rows_per_warp * (pass_ == Pass::Forward ? 1 : 2);
    return (own_rows + 4 * passing_) * row_bytes + (pass_ == Pass::KeyDeltas ? 4 * passing_ * Index{sizeof(float)} : 0);
}

KernelSource AttentionLaunch::source() const {
    // Beside its sums and scores, a thread needs some dozens of registers. Fewer let more blocks hide each other's
    // waits.
    const Index held = (width_ * (pass_ == Pass::KeyDeltas ? 2 : 1) + passing_ * (pass_ == Pass::Forward ? 1 : 2)) / 2;
    const Index registers = held + (uses_groups_ && problem_.map.dropout == 0 ? 32 : 96);
    const Index resident = std::clamp<Index>(2048 / (warps_ * registers), 1, 4);

    const char* const by_warps = problem_.precision == Precision::Fp32 ? "Split" : "Warp";
    const std::string text = fmt::format(R"(#include <lamina/cuda/device/attention.cuh>
struct Problem {{
using Type = {};
static constexpr AttentionMap map{};
static constexpr float scale = {:a};
static constexpr bool has_lengths = {}, is_cached = {};
static constexpr int warps = {}, passing = {}, depth = {}, width = {}, resident = {};
static constexpr Multiplier multiplier = Multiplier::{};
}};
)",
                                         device_name(type_), print(problem_.map), 1 / std::sqrt(problem_.map.head_size),
                                         problem_.has_lengths, problem_.is_cached, warps_, passing_, width_ * slices_,
                                         width_, resident, uses_groups_ ? "Group" : by_warps);
    constexpr std::array kernels{"attention", "attention_query_deltas", "attention_key_deltas"};
    return {text, fmt::format("{}<Problem>", kernels.at(static_cast<size_t>(pass_)))};
}

Launch AttentionLaunch::launch(Index samples, const LateBytes& tensors) const {
    const AttentionMap& map = problem_.map;
    const bool owns_keys = pass_ == Pass::KeyDeltas;
    const Index tiles = divide_up(owns_keys ? map.keys : map.queries, warps_ * rows_per_warp);
    return {.grid = {samples * (owns_keys ? map.key_heads : map.heads) * tiles * slices_},
            .block = {32 * warps_},
            .arguments = {tensors},
            .shared_bytes = shared_bytes(),
            .starts_early = true};
}

}  // namespace lamina::cuda
