#pragma once

#include <lamina/cuda/runtime/launch.h>
#include <lamina/framework/schedule/producer.h>

namespace lamina::cuda {

/// Formulas that device code defines, to compute a tensor pack by pack; see cuda/device/composed.cuh.
struct LeadingFormulas {
    TensorRef result;
    std::vector<TensorRef> operands{};
    std::vector<TensorRef> element_operands{};
    std::vector<TensorRef> side_results{};
    Index sums = 0;

    /// The source that defines them as `First`, for so many lanes.
    std::function<std::string(Index lanes)> print;
    LateBytes argument;

    /// The template that joins them to an epilogue, and how many rows of packs that sweeps.
    std::string composition = "Composed";
    Index rows = result->rows();

    [[nodiscard]] bool can_lead(const SweepProgram& epilogue) const;
    [[nodiscard]] Index lanes_with(const SweepProgram& epilogue) const;

    /// The source that defines them, followed by the epilogue, as `Formulas`; and the value of that.
    [[nodiscard]] std::string print_with(const SweepProgram& epilogue) const;
    [[nodiscard]] LateBytes argument_with(const SweepProgram& epilogue) const;
};

/// Computes the formulas, and its epilogue, in one sweep.
std::shared_ptr<const Producer> sweep_of(LeadingFormulas formulas, const PlanBuilder& plan);
KernelSource composed_source(const LeadingFormulas& formulas, const SweepProgram& epilogue);

}  // namespace lamina::cuda
