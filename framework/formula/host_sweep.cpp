#include <lamina/framework/formula/host_sweep_run.h>

#include <algorithm>
#include <numeric>

namespace lamina {
namespace {

using Action = HostRoutine::Action;
using Area = HostRoutine::Area;
using Instruction = SweepProgram::Instruction;
using Stage = SweepProgram::Stage;

constexpr Index longest_block = HostRoutine::block_bytes / sizeof(float);

Index period_for(const SweepProgram& program) {
    constexpr Index wanted = 512;
    const Index whole_lines = std::lcm(program.channels, line_floats);
    const Index unit = whole_lines <= wanted ? whole_lines : program.channels;
    return std::min(unit * std::max<Index>(1, wanted / unit), std::max(program.size, program.channels));
}

DataType type_of(const SweepProgram& program) {
    for (const auto& store : program.stores)
        if (store.per_element()) return store.tensor->type;
    const std::vector<size_t> loads = program.find(Operation::Element);
    return loads.empty() ? DataType::F32 : program.instructions[loads.back()].tensor->type;
}

}  // namespace

HostSweep::HostSweep(SweepProgram program, TensorRef result, Index parts, const Traffic& traffic)
    : program_(std::move(program)),
      result_(result),
      type_(type_of(program_)),
      period_(period_for(program_)),
      overhang_(program_.size > period_ && (result || period_ % longest_block != 0) ? longest_block : 0),
      part_count_(result ? parts : std::clamp<Index>(program_.size / std::max<Index>(period_, 8192), 1, 64)),
      sums_(program_.find(Operation::Sum)) {
    const Homes homes = assign_homes();
    before_ = HostRoutine(program_, Stage::Before, homes);
    assemble_elements(homes, traffic);
    after_ = HostRoutine(program_, Stage::After, homes);
}

HostSweep::Homes HostSweep::assign_homes() {
    Homes homes(program_.instructions.size());
    rows_.resize(homes.size());
    for (size_t i = 0; i < homes.size(); ++i) {
        const Instruction& instruction = program_.instructions[i];
        if (instruction.operation == Operation::Element && instruction.tensor == result_) {
            homes[i] = {.area = Area::Result};
        } else if (instruction.operation == Operation::Element) {
            homes[i] = {.tensor = instruction.tensor};
            inputs_.push_back(instruction.tensor);
        } else if (instruction.stage != Stage::Element) {
            const auto is_row = [&](size_t k) { return rows_[k].area == Area::Row; };
            const auto ends_with_it = [&](const auto& store) { return !store.per_element() && store.value == i; };
            const bool needs_row = instruction.operation == Operation::Channel || instruction.stage == Stage::After ||
                                   std::ranges::any_of(instruction.operands, is_row) ||
                                   std::ranges::any_of(program_.stores, ends_with_it);
            homes[i] = rows_[i] = {.area = needs_row ? Area::Row : Area::Uniform, .offset = rows_bytes_};
            // The stage before the elements computes a uniform value for a whole block of channels.
            const Index uniform_bytes = program_.channels == 1 ? cache_line : HostRoutine::block_bytes;
            rows_bytes_ += needs_row ? row_bytes() : uniform_bytes;
        }
    }
    return homes;
}

void HostSweep::assemble_elements(const Homes& homes, const Traffic& traffic) {
    std::vector<HostRoutine::Output> outputs;
    outputs.reserve(sums_.size() + program_.stores.size());
    for (Index sum = 0; sum < std::ssize(sums_); ++sum)
        outputs.push_back({program_.instructions[sums_[sum]].operands[0],
                           Action::AddTo,
                           {.area = Area::Sums, .offset = sum * row_bytes()}});

    const auto is_new = [&](const auto& store) {
        return store.per_element() && std::ranges::count(inputs_, store.tensor) == 0;
    };
    const Index bytes =
        (std::ssize(inputs_) + std::ranges::count_if(program_.stores, is_new)) * program_.size * size_of(type_);
    for (const auto& store : program_.stores) {
        if (!store.per_element()) continue;
        const bool leaves = std::ranges::count(traffic.leaving, store.tensor) > 0;
        always_streams_ = always_streams_ || leaves;
        // A producer reads about as much again.
        const bool streams = leaves || (outgrows_caches(result_ ? 2 * bytes : bytes) && is_new(store));
        if (streams) streamed_.push_back(store.tensor);
        outputs.push_back({store.value, streams ? Action::Stream : Action::Store, {.tensor = store.tensor}});
    }

    outgrows_caches_ = outgrows_caches(bytes);
    elements_ =
        HostRoutine(program_, Stage::Element, homes, outputs, outgrows_core(bytes) ? inputs_ : traffic.arriving);
}

void HostSweep::run(void* scratch) const {
    if (type_ == DataType::F64)
        Run<double>(*this, scratch)();
    else
        Run<float>(*this, scratch)();
}

}  // namespace lamina
