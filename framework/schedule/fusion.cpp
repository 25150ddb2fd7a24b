#include <lamina/framework/formula/rewrite.h>
#include <lamina/framework/schedule/fusion.h>
#include <lamina/framework/schedule/producer.h>
#include <lamina/framework/schedule/step_links.h>
#include <lamina/framework/schedule/sweep_steps.h>

#include <algorithm>

namespace lamina {
namespace {

class Fusion {
public:
    explicit Fusion(Schedule& schedule) : steps_(schedule.steps()), links_(schedule) {}

    void run() {
        // Backwards, so that of two producers that feed one sweep, the nearer gets it.
        for (size_t i = steps_.size(); i-- > 0;)
            if (steps_[i].producer && !steps_[i].is_aside) give_epilogue(i);
        for (size_t i = steps_.size(); i-- > 0;)
            if (is_plain_sweep(i)) inline_sweep(i);
        for (size_t i = 0; i < steps_.size();)
            if (!is_plain_sweep(i) || !join_earlier_sweep(i)) ++i;
    }

private:
    [[nodiscard]] bool is_plain_sweep(size_t i) const {
        return i < steps_.size() && steps_[i].sweep && !steps_[i].producer && !steps_[i].is_aside;
    }

    [[nodiscard]] bool have_same_elements(size_t a, size_t b) const {
        return steps_[a].phase == steps_[b].phase && steps_[a].sweep->size == steps_[b].sweep->size;
    }

    /// Whether the first sweep can take the second's channels: it has the same, or makes no use of its own.
    [[nodiscard]] bool agree_on_channels(size_t first, size_t second) const {
        const Sweep& sweep = *steps_[first].sweep;
        const SweepProgram program(sweep);
        return sweep.channels == steps_[second].sweep->channels ||
               (sweep.channels > 1 && program.channels == 1 && !program.has_ending());
    }

    /// Whether the sweep, if it uses the tensor at all, only reads it element for element.
    [[nodiscard]] bool only_streams(size_t i, TensorRef tensor) const {
        const SweepProgram program(*steps_[i].sweep);
        return !links_.lists(steps_[i].writes, tensor) &&
               std::ranges::all_of(program.instructions, [&](const SweepProgram::Instruction& instruction) {
                   return instruction.operation == Operation::Element || !links_.are_same(tensor, instruction.tensor);
               });
    }

    /// The sweep with a formula in the place of a tensor's elements.
    [[nodiscard]] Sweep with_value(const Sweep& sweep, TensorRef tensor, const Symbol& value) const {
        return rewritten(sweep, [&](const Symbol::Term& term) {
            return links_.are_same(tensor, term.tensor) ? std::optional(value) : std::nullopt;
        });
    }

    /// The next user of a step's result, if that is a sweep which could take it from registers.
    [[nodiscard]] std::optional<size_t> reader_of(size_t first, TensorRef result) const {
        const size_t second = links_.next_user(result, first);
        const bool suits = is_plain_sweep(second) && have_same_elements(first, second) && only_streams(second, result);
        return suits ? std::optional(second) : std::nullopt;
    }

    void give_epilogue(size_t first) {
        const std::shared_ptr<const Producer> producer = steps_[first].producer;
        const TensorRef result = producer->result();
        const std::optional<size_t> second = reader_of(first, result);
        if (!second) return;
        for (const TensorRef side_result : producer->side_results())
            if (links_.lists(steps_[*second].reads, side_result)) return;

        Sweep epilogue = with_value(*steps_[*second].sweep, result, Symbol::element(result));
        if (links_.is_needed_after(result, *second)) epilogue.store(result, Symbol::element(result));
        if (producer->accepts(SweepProgram(epilogue))) merge(first, *second, std::move(epilogue));
    }

    void inline_sweep(size_t first) {
        const Sweep& sweep = *steps_[first].sweep;
        if (sweep.stores.size() != 1 || SweepProgram(sweep).has_ending()) return;
        const Sweep::Store& store = sweep.stores.front();
        const std::optional<size_t> second = reader_of(first, store.tensor);
        if (second && !links_.is_needed_after(store.tensor, *second) && agree_on_channels(first, *second))
            merge(first, *second, with_value(*steps_[*second].sweep, store.tensor, store.value));
    }

    // The earliest that it can, so that its own readers can join those in between.
    bool join_earlier_sweep(size_t second) {
        constexpr size_t farthest = 8;
        if (steps_[second].phase == Phase::Update) return false;
        for (size_t first = second - std::min(second, farthest); first < second; ++first)
            if (std::optional<Sweep> both = joined(first, second); both && links_.can_reach(second, first))
                return merge(first, second, *std::move(both));
        return false;
    }

    /// One sweep that does the work of two, if there is one and it saves a pass.
    [[nodiscard]] std::optional<Sweep> joined(size_t first, size_t second) const {
        const Step& earlier = steps_[first];
        if (!earlier.sweep || earlier.is_aside || !have_same_elements(first, second) ||
            !agree_on_channels(first, second) || !stream_a_common_tensor(first, second))
            return std::nullopt;
        for (const TensorRef written : steps_[second].writes)
            if (links_.lists(earlier.reads, written) || links_.lists(earlier.writes, written)) return std::nullopt;

        Sweep both = *steps_[second].sweep;
        for (const TensorRef written : earlier.writes) {
            if (!links_.lists(steps_[second].reads, written)) continue;
            const auto store = std::ranges::find(earlier.sweep->stores, written, &Sweep::Store::tensor);
            if (store == earlier.sweep->stores.end() || store->kind != Sweep::Store::Kind::Elements ||
                !only_streams(second, written))
                return std::nullopt;
            both = with_value(both, written, store->value);
        }
        both.stores.insert(both.stores.begin(), earlier.sweep->stores.begin(), earlier.sweep->stores.end());
        both.increments.insert(both.increments.end(), earlier.sweep->increments.begin(),
                               earlier.sweep->increments.end());

        constexpr size_t most_sums = 4;
        const SweepProgram program(both);
        if (program.find(Operation::Sum).size() > most_sums ||
            (earlier.producer && !earlier.producer->accepts(program)))
            return std::nullopt;
        return both;
    }

    [[nodiscard]] bool stream_a_common_tensor(size_t first, size_t second) const {
        std::vector<TensorRef> streamed = steps_[first].writes;
        const SweepProgram earlier(*steps_[first].sweep);
        for (const size_t i : earlier.find(Operation::Element)) streamed.push_back(earlier.instructions[i].tensor);
        const SweepProgram later(*steps_[second].sweep);
        return std::ranges::any_of(later.find(Operation::Element),
                                   [&](size_t i) { return links_.lists(streamed, later.instructions[i].tensor); });
    }

    /// Puts one step with that sweep in the place of whichever of the two the other can reach, if either can.
    bool merge(size_t first, size_t second, Sweep sweep) {
        const bool stays_first = links_.can_reach(second, first);
        if (!stays_first && !links_.can_reach(first, second)) return false;

        Step merged = std::move(steps_[first]);
        set_sweep(merged, std::move(sweep));
        merged.kernel += " + " + steps_[second].kernel;
        for (const std::string& layer : steps_[second].layers)
            if (std::ranges::find(merged.layers, layer) == merged.layers.end()) merged.layers.push_back(layer);
        steps_[stays_first ? first : second] = std::move(merged);
        steps_.erase(steps_.begin() + static_cast<std::ptrdiff_t>(stays_first ? second : first));
        return true;
    }

    std::vector<Step>& steps_;
    StepLinks links_;
};

}  // namespace

void fuse_steps(Schedule& schedule) { Fusion(schedule).run(); }

}  // namespace lamina
