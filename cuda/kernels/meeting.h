#pragma once

#include <lamina/cuda/runtime/launch.h>
#include <lamina/framework/formula/sweep_program.h>

namespace lamina::cuda {

/// The memory in which the blocks of a grid add up a sweep's sums; see cuda/device/ending.cuh.
class Meeting {
public:
    /// `width` is the number of values in a row.
    Meeting(const SweepProgram& program, Extent grid, Index width)
        : Meeting(program.has_ending(), std::ssize(program.find(Operation::Sum)), grid, width) {}

    Meeting(bool has_ending, Index sums, Extent grid, Index width)
        : words_(Tensor::zeros({has_ending ? (grid.y - 1) * std::max<Index>(sums, 1) * width : 0}, DataType::U32,
                               Device::Cuda)) {}

    /// It keeps the memory alive.
    [[nodiscard]] LateBytes argument() const {
        return [words = words_] { return bytes_of(words.data); };
    }

private:
    Tensor words_;
};

}  // namespace lamina::cuda
