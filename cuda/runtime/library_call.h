#pragma once

#include <lamina/framework/kernel/plan_builder.h>

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace lamina::cuda {

class CudaContext;

/// One of a library's algorithms, set up for a problem but not for particular memory.
struct LibraryCall {
    Index workspace_bytes = 0;
    std::function<void(std::span<void* const> operands, void* workspace)> run{};
};

/// Sets up an algorithm; throws Unsupported if the library turns it down after all.
using Candidate = std::function<LibraryCall()>;

struct LibraryProblem {
    std::string key;  ///< Everything that the choice depends on but the GPU.
    std::vector<TensorRef> operands;
    bool worth_timing = false;  ///< Only if it is safe to run on any values.

    /// In the library's order of preference.
    std::function<std::vector<Candidate>()> candidates;
};

/// A choice made by timing may differ from run to run, and so may its results.
inline bool is_tuned(const Execution& execution) { return execution.tune && !execution.deterministic; }

/// The fastest candidate, timed once and then remembered on disk; or the first that works. Empty if none does.
const std::optional<LibraryCall>& choose_call(CudaContext& context, const LibraryProblem& problem);

/// Completes `step` to make that call, and adds it.
void add_call(PlanBuilder& plan, Step step, const LibraryProblem& problem);

}  // namespace lamina::cuda
