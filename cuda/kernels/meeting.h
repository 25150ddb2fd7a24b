#pragma once

#include <lamina/cuda/runtime/launch.h>
#include <lamina/framework/formula/sweep_program.h>

namespace lamina::cuda {

/// The memory in which the blocks of a grid add up a sweep's sums; see cuda/device/ending.cuh.
class Meeting {
public:
    /// `width` is the number of values in a row.
    Meeting(Schedule& schedule, const SweepProgram& program, Extent grid, Index width)
        : Meeting(schedule, program.has_ending(), std::ssize(program.find(Operation::Sum)), grid, width) {}

    Meeting(Schedule& schedule, bool has_ending, Index sums, Extent grid, Index width) {
        const bool is_needed = has_ending && grid.y > 1;
        partial_sums_ = schedule.scratch(is_needed ? grid.y * sums * width * Index{sizeof(float)} : 0);
        arrivals_ = Tensor::zeros({is_needed ? grid.x : 0}, DataType::U32, Device::Cuda);
    }

    [[nodiscard]] TensorRef scratch() const { return partial_sums_; }

    /// It keeps the counters alive.
    [[nodiscard]] LateBytes argument() const {
        return [bytes = struct_of({partial_sums_, arrivals_.data}), arrivals = arrivals_] { return bytes(); };
    }

private:
    TensorRef partial_sums_;
    Tensor arrivals_;
};

}  // namespace lamina::cuda
