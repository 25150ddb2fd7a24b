#pragma once

#include <lamina/framework/formula/host_sweep.h>

namespace lamina {

/// Runs a sweep over a producer's result, in fp32, tile by tile while those are in cache. The tiles may lie anywhere,
/// and the result itself is written only if the sweep stores it.
class HostEpilogue {
public:
    /// Values that belong in the result from element `first` on. Further rows belong one row of the result apart.
    struct Tile {
        const float* values;
        Index first;
        Index columns;  ///< With one row, any number of elements.
        Index rows = 1;
        Index stride = 0;  ///< Between the rows of `values`.
    };

    static bool accepts(const SweepProgram& program);

    /// Each of the `parts` has partial sums of its own, so threads may run different ones at once.
    HostEpilogue(SweepProgram program, TensorRef result, Index parts) : sweep_(std::move(program), result, parts) {}

    /// Whether the sweep only stores the result, which the producer may as well write itself.
    [[nodiscard]] bool is_plain() const;

    [[nodiscard]] Index scratch_bytes() const { return sweep_.scratch_bytes(); }

    void begin(void* scratch) const;
    void run(void* scratch, Index part, const Tile& tile) const;
    void finish(void* scratch) const;

private:
    HostSweep sweep_;
};

}  // namespace lamina
