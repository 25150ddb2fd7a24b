#include <lamina/framework/formula/rewrite.h>
#include <lamina/framework/formula/sweep_program.h>
#include <lamina/framework/schedule/masks.h>
#include <lamina/framework/schedule/sweep_steps.h>

#include <algorithm>

namespace lamina {
namespace {

bool is_zero(const SweepProgram::Instruction& instruction) {
    return instruction.operation == Operation::Constant && instruction.constant == 0;
}

bool is_only_tested(const SweepProgram& program, size_t value) {
    return std::ranges::count(program.stores, value, &SweepProgram::Store::value) == 0 &&
           std::ranges::all_of(program.instructions, [&](const SweepProgram::Instruction& user) {
               const auto uses = std::ranges::count(user.operands, value);
               return uses == 0 || (uses == 1 && user.operation == Operation::IfLessOrEqual &&
                                    user.operands[0] == value && is_zero(program.instructions[user.operands[1]]));
           });
}

/// Whether the sweep moves that type alone, in packs of `lanes`, each of which a byte of a mask can stand for.
bool moves_whole_packs(const SweepProgram& program, DataType type, Index lanes) {
    const auto suits = [&](TensorRef tensor) { return tensor->type == type || program.is_mask(tensor); };
    return program.size % lanes == 0 &&
           std::ranges::all_of(program.find(Operation::Element),
                               [&](size_t i) { return suits(program.instructions[i].tensor); }) &&
           std::ranges::all_of(program.stores,
                               [&](const auto& store) { return !store.per_element() || suits(store.tensor); });
}

void mask_signs(Schedule& schedule, Step& reader, TensorRef tensor) {
    const Index lanes = 16 / size_of(tensor->type);
    const auto writer = std::ranges::find_if(
        schedule.steps(), [&](const Step& step) { return std::ranges::count(step.writes, tensor) > 0; });
    if (writer == schedule.steps().end() || writer->phase != Phase::Forward || !writer->sweep || writer->producer)
        return;
    const SweepProgram writing(*writer->sweep);
    if (writing.has_ending() || !moves_whole_packs(writing, tensor->type, lanes) ||
        !moves_whole_packs(SweepProgram(*reader.sweep), tensor->type, lanes))
        return;

    const TensorRef mask = schedule.tensor({writing.size / lanes}, DataType::U8);
    Sweep sweep = *writer->sweep;
    const Symbol value = std::ranges::find(sweep.stores, tensor, &Sweep::Store::tensor)->value;
    sweep.store(mask, where(value <= 0, 0, 1));
    set_sweep(*writer, std::move(sweep));
    set_sweep(reader, rewritten(*reader.sweep, [&](const Symbol::Term& term) {
                  return term.tensor == tensor ? std::optional(Symbol::element(mask)) : std::nullopt;
              }));
}

}  // namespace

void keep_signs_as_masks(Schedule& schedule) {
    for (Step& step : schedule.steps()) {
        if (step.phase != Phase::Backward || !step.sweep) continue;
        const SweepProgram program(*step.sweep);
        for (const size_t i : program.find(Operation::Element)) {
            const TensorRef tensor = program.instructions[i].tensor;
            if (std::ranges::count(program.instructions, tensor, &SweepProgram::Instruction::tensor) == 1 &&
                is_floating(tensor->type) && is_only_tested(program, i))
                mask_signs(schedule, step, tensor);
        }
    }
}

}  // namespace lamina
