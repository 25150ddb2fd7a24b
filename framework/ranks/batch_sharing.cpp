#include <lamina/framework/core/fail.h>
#include <lamina/framework/core/registry.h>
#include <lamina/framework/device/context.h>
#include <lamina/framework/ranks/batch_sharing.h>
#include <lamina/framework/ranks/collective.h>
#include <lamina/framework/ranks/ranks.h>

#include <algorithm>

namespace lamina {

BatchSharing::BatchSharing() : BatchSharing(Ranks::alone()) {}

BatchSharing::BatchSharing(Ranks& ranks) : ranks_(&ranks) {}

BatchSharing::BatchSharing(Ranks& ranks, Context& context, bool per_rank_statistics)
    : ranks_(&ranks), per_rank_statistics_(per_rank_statistics) {
    if (ranks.is_alone()) return;
    const Execution& execution = context.execution();
    if (execution.kernels == Kernels::Reference) fail("the reference kernels train in one process only");
    ranks.require_same("device or precision",
                       fmt::format("{} {}", to_string(execution.device), to_string(execution.precision)));

    const CollectiveMaker* maker = Registry<CollectiveMaker>::instance().find(to_string(execution.device));
    if (!maker) fail("several GPUs need NCCL; use the CPU, or build Lamina with -DLAMINA_NCCL=ON");
    collective_ = maker->make(ranks, context);
}

Portion BatchSharing::portion_of(Index batch_size) const {
    if (ranks_->is_alone()) return {};
    Portion portion = Portion::of(batch_size, ranks_->rank(), ranks_->count());
    portion.collective = collective_.get();

    // A rank with a single sample may have no variance to measure.
    portion.shares_statistics = collective_ && (!per_rank_statistics_ || batch_size < Index{2} * ranks_->count());
    return portion;
}

Index BatchSharing::planned_in(Index batch_size) const {
    return batch_size == 0 ? 0 : Portion::of(batch_size, ranks_->rank(), ranks_->count()).planned();
}

Index BatchSharing::planned_in(Index samples, Index batch_size) const {
    return samples / batch_size * planned_in(batch_size) + planned_in(samples % batch_size);
}

std::vector<std::int32_t> BatchSharing::planned_of(std::span<const std::int32_t> order, Index batch_size) const {
    std::vector<std::int32_t> planned;
    planned.reserve(planned_in(std::ssize(order), batch_size));
    for (Index first = 0; first < std::ssize(order); first += batch_size) {
        const Portion portion =
            Portion::of(std::min(batch_size, std::ssize(order) - first), ranks_->rank(), ranks_->count());
        const auto own = order.subspan(first + (portion.is_idle() ? 0 : portion.first), portion.planned());
        planned.insert(planned.end(), own.begin(), own.end());
    }
    return planned;
}

void BatchSharing::check(const PlanReport& plan) const {
    std::string sums;
    for (const PlanReport::Step& step : plan.steps)
        if (step.kernel == collective_->name())
            sums += fmt::format("{} {}\n", to_string(step.phase), step.layers.empty() ? "" : step.layers.front());
    ranks_->require_same("order of sums", sums);
}

}  // namespace lamina
