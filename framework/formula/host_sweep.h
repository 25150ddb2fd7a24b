#pragma once

#include <lamina/framework/formula/sweep_program.h>

#include <vector>

namespace lamina {

/// Runs a sweep on the CPU. It takes the elements a tile at a time through all the instructions, so that intermediate
/// values never leave the first-level cache. Sums do not depend on the number of threads.
class HostSweep {
public:
    explicit HostSweep(SweepProgram program);

    [[nodiscard]] Index scratch_bytes() const;
    void run(void* scratch) const;

private:
    template <class T>
    class Run;

    void assign_places();

    SweepProgram program_;
    DataType type_ = DataType::F32;

    /// Whole rows, as many as fill a tile. Per-channel values are repeated to this length to line up with elements.
    Index period_;
    Index period_count_;
    Index part_count_;  ///< Groups of periods, each with partial sums of its own.

    std::vector<size_t> computed_;  ///< The instructions that a tile runs.
    std::vector<size_t> sums_;
    std::vector<TensorRef> prefetched_;

    /// For each instruction: its tile register if it is computed, and otherwise its row of the scratch memory.
    std::vector<Index> places_;
    Index row_count_ = 0;

    /// The store that the last instruction writes straight to memory, if any.
    const TensorView* direct_store_ = nullptr;
};

}  // namespace lamina
