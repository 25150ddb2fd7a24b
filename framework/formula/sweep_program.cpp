#include <lamina/framework/core/fail.h>
#include <lamina/framework/formula/sweep_program.h>

#include <algorithm>
#include <unordered_map>

namespace lamina {
namespace {

using Instruction = SweepProgram::Instruction;
using Stage = SweepProgram::Stage;

class Linearizer {
public:
    explicit Linearizer(std::vector<Instruction>& instructions) : instructions_(instructions) {}

    size_t add(const Symbol& symbol) {
        const Symbol::Term& term = symbol.term();
        if (const auto seen = positions_.find(&term); seen != positions_.end()) return seen->second;

        Instruction instruction{
            .operation = term.operation, .constant = term.constant, .tensor = term.tensor, .first = term.first};
        for (const Symbol& operand : term.operands) instruction.operands.push_back(add(operand));
        instruction.stage = stage_of(instruction);

        const auto position =
            static_cast<size_t>(std::ranges::find(instructions_, instruction) - instructions_.begin());
        if (position == instructions_.size()) instructions_.push_back(std::move(instruction));
        return positions_[&term] = position;
    }

private:
    [[nodiscard]] Stage stage_of(const Instruction& instruction) const {
        const auto reads = [&](Stage stage) {
            return std::ranges::any_of(instruction.operands, [&](size_t i) { return instructions_[i].stage == stage; });
        };
        const bool sums = instruction.operation == Operation::Sum;
        if (reads(Stage::After) && (sums || reads(Stage::Element)))
            fail("a formula for elements uses a sum, which is known only after them");
        if (sums || reads(Stage::After)) return Stage::After;
        const bool varies = instruction.operation == Operation::Element || instruction.operation == Operation::Random;
        return varies || reads(Stage::Element) ? Stage::Element : Stage::Before;
    }

    std::vector<Instruction>& instructions_;
    std::unordered_map<const Symbol::Term*, size_t> positions_;
};

void require_size(TensorRef tensor, Index size) {
    if (tensor->size() < size) fail("a formula needs {} values of a tensor shaped {}", size, to_string(tensor->shape));
}

}  // namespace

SweepProgram::SweepProgram(const Sweep& sweep)
    : size(sweep.size), channels(sweep.channels), increments(sweep.increments) {
    Linearizer linearizer(instructions);
    for (const Sweep::Store& store : sweep.stores) {
        const Store& added = stores.emplace_back(Store{store.kind, store.tensor, linearizer.add(store.value)});
        if (instructions[added.value].stage == (added.per_element() ? Stage::After : Stage::Element))
            fail("a formula for elements is stored for channels, or the reverse");
        if (!is_mask(store.tensor)) require_size(store.tensor, added.per_element() ? size : channels);
    }

    if (find(Operation::Channel).empty() && std::ranges::all_of(stores, &Store::per_element)) channels = 1;
    for (Instruction& instruction : instructions) {
        if (instruction.operation == Operation::Element && !is_mask(instruction.tensor))
            require_size(instruction.tensor, size);
        if (instruction.operation != Operation::Channel) continue;
        require_size(instruction.tensor, instruction.offset() + channels);
        if (channels == 1) instruction.operation = Operation::Scalar;
    }
}

std::vector<size_t> SweepProgram::find(Operation operation) const {
    std::vector<size_t> positions;
    for (size_t i = 0; i < instructions.size(); ++i)
        if (instructions[i].operation == operation) positions.push_back(i);
    return positions;
}

bool SweepProgram::is_mask(TensorRef tensor) const {
    return tensor->type == DataType::U8 && tensor->device != Device::Cpu &&
           (tensor->size() * 4 == size || tensor->size() * 8 == size);
}

bool SweepProgram::has_ending() const {
    return !increments.empty() || !std::ranges::all_of(stores, &Store::per_element);
}

}  // namespace lamina
