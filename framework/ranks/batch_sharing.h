#pragma once

#include <lamina/framework/ranks/portion.h>
#include <lamina/framework/schedule/report.h>

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

namespace lamina {

class Context;
class Ranks;

/// How one rank takes part in the batches of a pass.
class BatchSharing {
public:
    /// The process is alone.
    BatchSharing();

    /// For passes that only read the weights, and so need no sums.
    explicit BatchSharing(Ranks& ranks);

    /// For training in `context`. All ranks construct it together.
    BatchSharing(Ranks& ranks, Context& context, bool per_rank_statistics);

    /// Empty if the process is alone.
    [[nodiscard]] Portion portion_of(Index batch_size) const;

    /// How many samples this rank computes for the first `samples` of a pass, which end with a batch.
    [[nodiscard]] Index planned_in(Index samples, Index batch_size) const;

    /// Those that it computes of a whole pass, in order.
    [[nodiscard]] std::vector<std::int32_t> planned_of(std::span<const std::int32_t> order, Index batch_size) const;

    /// For training: throws unless all the ranks' plans have the same sums in the same order.
    void check(const PlanReport& plan) const;

private:
    [[nodiscard]] Index planned_in(Index batch_size) const;

    Ranks* ranks_;
    std::shared_ptr<Collective> collective_;
    bool per_rank_statistics_ = false;
};

}  // namespace lamina
