#pragma once

#include <lamina/framework/formula/host_routine.h>

namespace lamina {

/// Runs a sweep on the CPU, with a routine for each stage. Sums do not depend on the number of threads.
class HostSweep {
public:
    /// Tensors that pass between the caches of cores, and so are treated like large ones however small they are.
    struct Traffic {
        std::vector<TensorRef> arriving;  ///< Prefetched.
        std::vector<TensorRef> leaving;   ///< Stored around the caches, which is faster than taking the lines back.
    };

    explicit HostSweep(SweepProgram program, const Traffic& traffic = {})
        : HostSweep(std::move(program), nullptr, 0, traffic) {}

    [[nodiscard]] Index scratch_bytes() const { return rows_bytes_ + part_count_ * part_bytes(); }
    void run(void* scratch) const;

private:
    friend class HostEpilogue;

    template <class T>
    class Run;

    /// The epilogue of a `result`, if that is not null.
    HostSweep(SweepProgram program, TensorRef result, Index parts, const Traffic& traffic = {});

    using Homes = std::vector<std::optional<HostRoutine::Place>>;

    Homes assign_homes();
    void assemble_elements(const Homes& homes, const Traffic& traffic);

    [[nodiscard]] Index row_bytes() const { return round_up((period_ + overhang_) * size_of(type_), cache_line); }
    [[nodiscard]] Index part_bytes() const { return std::ssize(sums_) * row_bytes(); }

    SweepProgram program_;
    TensorRef result_;
    DataType type_;

    /// Whole rows, some hundreds of values. Those for each channel are repeated to this length, and then for as far as
    /// a block can overhang it, to line up with the elements.
    Index period_;
    Index overhang_;
    Index part_count_;  ///< Shares of the elements, each with partial sums of its own.

    std::vector<size_t> sums_;
    std::vector<HostRoutine::Place> rows_;  ///< Of the instructions that are not for elements, in the scratch memory.
    Index rows_bytes_ = 0;

    std::vector<TensorRef> inputs_;
    std::vector<TensorRef> streamed_;
    bool always_streams_ = false;
    bool outgrows_caches_ = false;

    HostRoutine before_;
    HostRoutine elements_;
    HostRoutine after_;
};

}  // namespace lamina
