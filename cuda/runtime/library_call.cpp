#include <lamina/cuda/runtime/cuda_backend.h>
#include <lamina/cuda/runtime/cuda_context.h>
#include <lamina/cuda/runtime/disk_cache.h>
#include <lamina/framework/core/fail.h>

#include <charconv>
#include <limits>

namespace lamina::cuda {
namespace {

std::optional<LibraryCall> set_up(const Candidate& candidate) {
    try {
        return candidate();
    } catch (const Unsupported&) {
        return std::nullopt;
    }
}

/// Runs calls on memory of its own, so that tuning leaves no trace in a network.
class Trial {
public:
    Trial(CudaContext& context, const std::vector<TensorRef>& operands) : context_(context) {
        for (const TensorRef operand : operands) {
            const Tensor& stand_in =
                tensors_.emplace_back(Tensor::uninitialized(operand->shape, operand->type, Device::Cuda));
            // About 0.01 in every floating type. Zeros would draw less power and run faster than real data.
            context.fill(addresses_.emplace_back(stand_in.data), 0x3c, stand_in.bytes());
        }
    }

    // In a graph, because the libraries take longer to launch a small problem than the GPU takes to solve it.
    double milliseconds_of(const LibraryCall& call, double best) {
        constexpr int repeats = 4;
        if (workspace_.bytes() < call.workspace_bytes) {
            workspace_ = {};
            workspace_ = Tensor::uninitialized({call.workspace_bytes}, DataType::U8, Device::Cuda);
        }
        const std::function<void()> launch = context_.record([&] {
            for (int i = 0; i < repeats; ++i) call.run(addresses_, workspace_.data);
        });
        double least = context_.milliseconds_of(launch);
        for (int round = 0; round < 3 && (round == 0 || least < 1.2 * best * repeats); ++round)
            least = std::min(least, context_.milliseconds_of(launch));
        return least / repeats;
    }

private:
    CudaContext& context_;
    std::vector<Tensor> tensors_;
    std::vector<void*> addresses_;
    Tensor workspace_;
};

std::optional<LibraryCall> fastest(CudaContext& context, const LibraryProblem& problem,
                                   const std::vector<Candidate>& candidates) {
    const std::string key = fmt::format("{} with {} SMs\n{}\n", gpu().name, gpu().multiprocessors, problem.key);
    if (const std::optional<std::string> remembered = read_cache(key)) {
        size_t position = candidates.size();
        std::from_chars(remembered->data(), remembered->data() + remembered->size(), position);
        if (position < candidates.size())
            if (std::optional<LibraryCall> call = set_up(candidates[position])) return call;
    }

    constexpr int most_timed = 10;
    Trial trial(context, problem.operands);
    std::optional<LibraryCall> best;
    size_t best_position = 0;
    double best_time = std::numeric_limits<double>::infinity();
    for (size_t position = 0, timed = 0; position < candidates.size() && timed < most_timed; ++position) {
        std::optional<LibraryCall> call = set_up(candidates[position]);
        if (!call) continue;
        ++timed;
        if (const double time = trial.milliseconds_of(*call, best_time); time < best_time) {
            best = std::move(call);
            best_position = position;
            best_time = time;
        }
    }
    if (best) write_cache(key, std::to_string(best_position));
    return best;
}

std::optional<LibraryCall> search(CudaContext& context, const LibraryProblem& problem) {
    std::vector<Candidate> candidates;
    try {
        candidates = problem.candidates();
    } catch (const Unsupported&) {
        return std::nullopt;
    }
    if (problem.worth_timing && is_tuned(context.execution()) && candidates.size() > 1)
        return fastest(context, problem, candidates);
    for (const Candidate& candidate : candidates)
        if (std::optional<LibraryCall> call = set_up(candidate)) return call;
    return std::nullopt;
}

}  // namespace

const std::optional<LibraryCall>& choose_call(CudaContext& context, const LibraryProblem& problem) {
    auto& known = context.library_calls();
    if (const auto found = known.find(problem.key); found != known.end()) return found->second;
    return known[problem.key] = search(context, problem);
}

void add_call(PlanBuilder& plan, Step step, const LibraryProblem& problem) {
    const std::optional<LibraryCall>& call = choose_call(CudaContext::of(plan), problem);
    if (!call)
        fail("{} has no algorithm for these shapes in {}", step.kernel,
             to_string(plan.context().execution().precision));

    step.scratch = plan.scratch(call->workspace_bytes);
    step.run = [run = call->run, operands = problem.operands, workspace = step.scratch] {
        std::vector<void*> addresses;
        addresses.reserve(operands.size());
        for (const TensorRef operand : operands) addresses.push_back(operand->data);
        run(addresses, workspace->data);
    };
    plan.add(std::move(step));
}

}  // namespace lamina::cuda
