#include <lamina/framework/core/fail.h>
#include <lamina/framework/formula/host_routine.h>
#include <lamina/framework/tensor/overlap.h>

#include <algorithm>

namespace lamina {
namespace {

using Action = HostRoutine::Action;
using Area = HostRoutine::Area;
using Instruction = SweepProgram::Instruction;
using Output = HostRoutine::Output;
using Place = HostRoutine::Place;
using Step = HostRoutine::Step;

/// What does an operation when the accumulator holds its first operand or, if `swapped`, its second.
Action action_for(Operation operation, bool swapped) {
    switch (operation) {
        case Operation::Add: return Action::Add;
        case Operation::Subtract: return swapped ? Action::SubtractFrom : Action::Subtract;
        case Operation::Multiply: return Action::Multiply;
        case Operation::Divide: return swapped ? Action::DivideInto : Action::Divide;
        case Operation::Negate: return Action::Negate;
        case Operation::Abs: return Action::Abs;
        case Operation::Sqrt: return Action::Sqrt;
        case Operation::IfLess: return swapped ? Action::IfGreater : Action::IfLess;
        case Operation::IfLessOrEqual: return swapped ? Action::IfGreaterOrEqual : Action::IfLessOrEqual;
        case Operation::Random: return Action::Draw;
        default: return Action::Call;
    }
}

/// Turns instructions into steps. A value leaves the accumulator for memory only if something reads it there.
class Assembler {
public:
    Assembler(const std::vector<Instruction>& instructions, std::vector<std::optional<Place>> homes)
        : instructions_(instructions), places_(std::move(homes)), last_reader_(instructions.size()) {}

    std::vector<Step> assemble(SweepProgram::Stage stage, std::vector<Output> outputs) && {
        const size_t end = instructions_.size();
        for (size_t i = 0; i < end; ++i)
            for (const size_t operand : instructions_[i].operands)
                if (is_computed(i, stage)) last_reader_[operand] = i;

        settle_early_stores(stage, outputs);

        // A destination may be the memory of an input, so tensors are written when everything has been read.
        const auto stores = std::ranges::stable_partition(outputs, [](const Output& o) { return !o.place.tensor; });
        const std::span sums(outputs.begin(), stores.begin());
        for (const Output& store : stores) last_reader_[store.value] = end;

        for (const Output& store : stores)
            if (stores.size() > 1 && instructions_[store.value].operation == Operation::Element) set_aside(store.value);
        for (; now_ < end; ++now_) {
            if (is_computed(now_, stage)) compute(instructions_[now_]);
            for (const Output& sum : sums)
                if (sum.value == now_) put(sum);
        }
        std::ranges::stable_partition(stores, [&](const Output& store) { return store.value == held_; });
        for (const Output& store : stores) put(store);
        return std::move(steps_);
    }

private:
    [[nodiscard]] bool is_computed(size_t i, SweepProgram::Stage stage) const {
        const Instruction& instruction = instructions_[i];
        if (instruction.stage != stage || instruction.operation == Operation::Sum) return false;
        return !instruction.operands.empty() || instruction.operation == Operation::Random;
    }

    /// Takes out the outputs whose tensors can be the homes of their values.
    void settle_early_stores(SweepProgram::Stage stage, std::vector<Output>& outputs) {
        for (const Output& output : outputs)
            if (instructions_[output.value].operation == Operation::Element)
                last_reader_[output.value] = instructions_.size();
        std::erase_if(outputs, [&](const Output& output) {
            const bool moves_in = is_computed(output.value, stage) && can_store_at_once(output);
            if (moves_in) places_[output.value] = output.place;
            return moves_in;
        });
    }

    /// Whether a value can go straight to its tensor, as an optimizer's state does, because all that lies there has
    /// been read by then. That is unknown for a tensor which has no address yet.
    [[nodiscard]] bool can_store_at_once(const Output& output) const {
        const TensorRef tensor = output.place.tensor;
        if (output.action != Action::Store || !tensor->data || places_[output.value]) return false;
        for (size_t i = 0; i < instructions_.size(); ++i) {
            const Instruction& read = instructions_[i];
            const bool meets =
                read.operation == Operation::Element && read.tensor->data && overlap(*read.tensor, *tensor);
            if (meets && last_reader_[i] > output.value) return false;
        }
        return true;
    }

    [[nodiscard]] bool is_uniform(size_t value) const {
        const std::optional<Place>& place = places_[value];
        return place && place->is_uniform();
    }

    void compute(const Instruction& instruction) {
        std::vector<size_t> operands = instruction.operands;
        const bool swapped = operands.size() > 1 && operands[1] == held_;
        if (swapped) std::swap(operands[0], operands[1]);

        Step step{.action = action_for(instruction.operation, swapped), .function = instruction.operation};
        const bool calls = step.action == Action::Call || step.action == Action::Draw;
        if (calls) {
            step.places[0] = operands.empty() ? Place{.tensor = instruction.tensor, .offset = instruction.offset()}
                                              : place_of(operands[0]);
            step.places[2].offset = instruction.first;
            save_held();
            std::optional<Place>& place = places_[now_];
            step.places[1] = place ? *place : place.emplace(new_temporary(now_));
        } else {
            step.keeps_otherwise = operands.size() == 4 && operands[3] == operands[0] && is_uniform(operands[1]) &&
                                   is_uniform(operands[2]);
            if (step.keeps_otherwise) operands.pop_back();
            for (size_t k = 1; k < operands.size(); ++k) step.places.at(k - 1) = place_of(operands[k]);
            hold(operands[0]);
            save_held();
        }
        steps_.push_back(step);
        held_ = now_;
        if (const std::optional<Place> home = places_[now_]; home && !calls) steps_.push_back({Action::Store, {*home}});
    }

    void put(const Output& output) {
        hold(output.value);
        steps_.push_back({output.action, {output.place}});
    }

    /// Keeps an input that is stored as it is from being overwritten by an earlier store.
    void set_aside(size_t value) {
        hold(value);
        places_[value].reset();
        place_of(value);
    }

    void hold(size_t value) {
        if (held_ == value) return;
        save_held();
        steps_.push_back({Action::Load, {place_of(value)}});
        held_ = value;
    }

    void save_held() {
        if (held_ && last_reader_[*held_] > now_) place_of(*held_);
    }

    /// A value that is still needed and has no place is the one in the accumulator.
    Place place_of(size_t value) {
        std::optional<Place>& place = places_[value];
        if (!place) steps_.push_back({Action::Store, {place.emplace(new_temporary(value))}});
        return *place;
    }

    Place new_temporary(size_t value) {
        auto* const free = std::ranges::find_if(free_from_, [&](size_t from) { return from <= now_; });
        if (free == free_from_.end()) fail("a formula keeps more than {} values at once", free_from_.size());
        *free = std::max(last_reader_[value], now_) + 1;
        return {.area = Area::Temporary, .offset = (free - free_from_.begin()) * HostRoutine::block_bytes};
    }

    const std::vector<Instruction>& instructions_;
    std::vector<std::optional<Place>> places_;
    std::vector<size_t> last_reader_;
    std::array<size_t, HostRoutine::temporary_count> free_from_{};
    std::vector<Step> steps_;
    std::optional<size_t> held_;
    size_t now_ = 0;
};

}  // namespace

HostRoutine::HostRoutine(const SweepProgram& program, SweepProgram::Stage stage,
                         std::vector<std::optional<Place>> homes, const std::vector<Output>& outputs,
                         const std::vector<TensorRef>& prefetched)
    : steps_(Assembler(program.instructions, std::move(homes)).assemble(stage, outputs)) {
    // Spread among the other steps, the requests keep memory busy all the time.
    const size_t count = steps_.size();
    for (size_t i = prefetched.size(); i-- > 0;)
        steps_.insert(steps_.begin() + static_cast<Index>(count * i / prefetched.size()),
                      {Action::Prefetch, {Place{.tensor = prefetched[i]}}});
}

}  // namespace lamina
