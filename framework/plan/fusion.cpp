#include <lamina/framework/formula/rewrite.h>
#include <lamina/framework/plan/fusion.h>
#include <lamina/framework/plan/producer.h>
#include <lamina/framework/plan/sweep_steps.h>

#include <algorithm>

namespace lamina {
namespace {

class Fusion {
public:
    explicit Fusion(Schedule& schedule) : schedule_(schedule), steps_(schedule.steps()) {}

    // Backwards, so that of two producers that feed one sweep, the nearer gets it.
    void run() {
        for (size_t i = steps_.size(); i-- > 0;)
            if (steps_[i].producer) give_epilogue(i);
        for (size_t i = steps_.size(); i-- > 0;)
            if (is_plain_sweep(steps_[i])) inline_sweep(i);
    }

private:
    static bool is_plain_sweep(const Step& step) { return step.sweep && !step.producer && !step.is_aside; }

    [[nodiscard]] bool are_same(TensorRef a, TensorRef b) const {
        return a == b || (schedule_.holds(a) && schedule_.are_shared(a, b));
    }

    [[nodiscard]] bool lists(const std::vector<TensorRef>& tensors, TensorRef tensor) const {
        return std::ranges::any_of(tensors, [&](TensorRef listed) { return are_same(tensor, listed); });
    }

    [[nodiscard]] size_t next_user(TensorRef tensor, size_t after) const {
        size_t i = after + 1;
        while (i < steps_.size() && !lists(steps_[i].reads, tensor) && !lists(steps_[i].writes, tensor)) ++i;
        return i;
    }

    [[nodiscard]] bool is_needed_after(TensorRef tensor, size_t step) const {
        return !schedule_.holds(tensor) || schedule_.is_pinned(tensor) || next_user(tensor, step) < steps_.size();
    }

    /// The sweep that step `first` could join: the next user of its result, if that reads it element for element.
    [[nodiscard]] std::optional<size_t> partner_of(size_t first, TensorRef result) const {
        const Step& step = steps_[first];
        const size_t second = next_user(result, first);
        if (step.is_aside || second == steps_.size() || !is_plain_sweep(steps_[second]) ||
            steps_[second].phase != step.phase || steps_[second].sweep->size != result->size() ||
            lists(steps_[second].writes, result))
            return std::nullopt;

        for (const auto& instruction : SweepProgram(*steps_[second].sweep).instructions)
            if (are_same(result, instruction.tensor) &&
                (instruction.tensor != result || instruction.operation != Operation::Element))
                return std::nullopt;
        for (size_t between = first + 1; between < second; ++between)
            for (const TensorRef read : step.reads)
                if (lists(steps_[between].writes, read)) return std::nullopt;
        return second;
    }

    void give_epilogue(size_t first) {
        const std::shared_ptr<const Producer> producer = steps_[first].producer;
        const TensorRef result = producer->result();
        const std::optional<size_t> second = partner_of(first, result);
        if (!second) return;
        for (const TensorRef side_result : producer->side_results())
            if (next_user(side_result, first) <= *second) return;

        Sweep epilogue = *steps_[*second].sweep;
        if (is_needed_after(result, *second)) epilogue.store(result, Symbol::element(result));
        if (!producer->accepts(SweepProgram(epilogue))) return;
        steps_[*second].producer = producer;
        merge(first, *second, std::move(epilogue));
    }

    void inline_sweep(size_t first) {
        const Sweep& sweep = *steps_[first].sweep;
        if (sweep.stores.size() != 1 || SweepProgram(sweep).has_ending()) return;
        const auto& store = sweep.stores.front();
        const std::optional<size_t> second = partner_of(first, store.tensor);
        if (!second || is_needed_after(store.tensor, *second) || steps_[*second].sweep->channels != sweep.channels)
            return;

        merge(first, *second, rewritten(*steps_[*second].sweep, [&](const Symbol::Term& term) {
                  return term.tensor == store.tensor ? std::optional(store.value) : std::nullopt;
              }));
    }

    void merge(size_t first, size_t second, Sweep sweep) {
        Step& merged = steps_[second];
        set_sweep(merged, std::move(sweep));
        merged.kernel = steps_[first].kernel + " + " + merged.kernel;
        std::vector<std::string> layers = std::move(steps_[first].layers);
        for (std::string& layer : merged.layers)
            if (std::ranges::find(layers, layer) == layers.end()) layers.push_back(std::move(layer));
        merged.layers = std::move(layers);
        steps_.erase(steps_.begin() + static_cast<std::ptrdiff_t>(first));
    }

    Schedule& schedule_;
    std::vector<Step>& steps_;
};

}  // namespace

void fuse_steps(Schedule& schedule) { Fusion(schedule).run(); }

}  // namespace lamina
