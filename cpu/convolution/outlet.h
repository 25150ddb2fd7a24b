#pragma once

#include <lamina/cpu/convolution/method.h>
#include <lamina/cpu/convolution/shares.h>
#include <lamina/cpu/floats.h>
#include <lamina/framework/formula/host_epilogue.h>

namespace lamina::cpu {

/// Where a method puts its pixels: in the result, or in a buffer from which the epilogue takes them while in cache.
class Outlet {
public:
    Outlet(const SweepProgram& epilogue, TensorRef result, const Shares& shares, Index most_pixels, Scratch& scratch)
        : result_(result),
          sums_in_part_(sums_for(result->rows() / shares.parts())),
          epilogue_(epilogue, result, shares.parts() * sums_in_part_),
          is_plain_(epilogue_.is_plain()),
          sweep_(scratch.reserve(divide_up(epilogue_.scratch_bytes(), sizeof(float)))),
          bands_(scratch.reserve(is_plain_ ? 0 : most_pixels * result->columns(), shares.workers())) {}

    void begin(float* scratch) const {
        if (!is_plain_) epilogue_.begin(sweep_.in(scratch));
    }

    /// For whole pixels from that one on.
    [[nodiscard]] float* place(float* scratch, const Shares::Share& share, Index first_pixel) const {
        if (!is_plain_) return bands_.in(scratch, share.worker);
        return floats_of(result_) + first_pixel * result_->columns();
    }

    /// Hands over some columns of finished pixels, the first of which starts at `values`.
    void pass(float* scratch, const Shares::Share& share, const float* values, Index first_pixel, Index pixels,
              Index first_column, Index end_column) const {
        if (is_plain_) return;
        const Index width = result_->columns();
        epilogue_.run(
            sweep_.in(scratch), share.part * sums_in_part_ + first_pixel / rows_in_sum % sums_in_part_,
            {values + first_column, first_pixel * width + first_column, end_column - first_column, pixels, width});
    }

    void finish(float* scratch) const {
        if (!is_plain_) epilogue_.finish(sweep_.in(scratch));
    }

private:
    TensorRef result_;
    Index sums_in_part_;
    HostEpilogue epilogue_;
    bool is_plain_;
    Scratch::Buffer sweep_;
    Scratch::Buffer bands_;
};

}  // namespace lamina::cpu
