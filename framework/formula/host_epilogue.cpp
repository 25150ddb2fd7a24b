#include <lamina/framework/formula/host_epilogue.h>
#include <lamina/framework/formula/host_sweep_run.h>

namespace lamina {

bool HostEpilogue::accepts(const SweepProgram& program) {
    const auto reads_other_type = [](const SweepProgram::Instruction& instruction) {
        return instruction.operation == Operation::Element && instruction.tensor->type != DataType::F32;
    };
    const auto writes_other_type = [](const SweepProgram::Store& store) {
        return store.per_element() && store.tensor->type != DataType::F32;
    };
    return std::ranges::none_of(program.instructions, reads_other_type) &&
           std::ranges::none_of(program.stores, writes_other_type);
}

bool HostEpilogue::is_plain() const {
    const SweepProgram& program = sweep_.program_;
    return program.instructions.size() == 1 && program.instructions.front().tensor == sweep_.result_ &&
           program.stores.size() == 1 && program.stores.front().tensor == sweep_.result_ && !program.has_ending();
}

void HostEpilogue::begin(void* scratch) const {
    const HostSweep::Run<float> stages(sweep_, scratch);
    stages.prepare_rows();
    std::fill(stages.partial_sum(0), stages.partial_sum(sweep_.part_count_), 0);
}

void HostEpilogue::run(void* scratch, Index part, const Tile& tile) const {
    const HostSweep::Run<float> stages(sweep_, scratch);
    const Index width = sweep_.result_->columns();
    const bool is_one_run = tile.rows == 1 || (tile.columns == width && tile.stride == width);
    sweep_.elements_.run<float>(
        {.begin = tile.first,
         .end = tile.first + tile.columns * (is_one_run ? tile.rows : 1),
         .period = sweep_.period_,
         .scratch = scratch,
         .sums = stages.partial_sum(part),
         .streams = tile.first % line_floats == 0 && (is_one_run || width % line_floats == 0) && stages.can_stream(),
         .rows = is_one_run ? 1 : tile.rows,
         .row_stride = width,
         .result = const_cast<float*>(tile.values),
         .result_stride = tile.stride});
}

void HostEpilogue::finish(void* scratch) const { HostSweep::Run<float>(sweep_, scratch).finish(); }

}  // namespace lamina
