#pragma once

#include <lamina/cuda/libraries/cudnn_operation.h>
#include <lamina/framework/kernel/kernel.h>
#include <lamina/operators/pooling/pool_op.h>

namespace lamina::cuda {

/// A PoolOp as cuDNN's resampling.
class Resampling {
public:
    Resampling(const Node& node, const PlanBuilder& plan)
        : node_(node),
          op_(node.as<PoolOp>()),
          window_(op_.geometry()),
          winners_(is_max() && plan.needs_delta(node.output()) ? node.outputs[1] : nullptr) {
        // cuDNN rounds sizes down, so ceil mode becomes more padding after the input.
        for (WindowAxis* axis : {&window_.planes, &window_.rows, &window_.columns}) {
            adapts_ = adapts_ || axis->adaptive;
            pads_ = pads_ || axis->before > 0 || axis->after > 0;
            overhangs_ = overhangs_ || axis->overhang() > axis->after;
            axis->after = std::max(axis->after, axis->overhang());
        }
    }

    [[nodiscard]] bool is_max() const { return op_.rule().is_max(); }

    /// cuDNN has one stride for an axis, and counts all the padding or none of it. Its winners are signed bytes, which
    /// only its own backward pass reads.
    [[nodiscard]] bool expressible(const PlanBuilder& plan) const {
        if (adapts_) return false;
        if (!is_max()) return !(counts_padding() && overhangs_);
        return !plan.is_read(node_.outputs[1]) && (!winners_ || window_.taps() <= 128);
    }

    [[nodiscard]] CudnnOperation forward(TensorRef x, TensorRef y) const {
        CudnnOperation operation(CUDNN_BACKEND_OPERATION_RESAMPLE_FWD_DESCRIPTOR);
        operation.set(CUDNN_ATTR_OPERATION_RESAMPLE_FWD_DESC, describe())
            .reads(CUDNN_ATTR_OPERATION_RESAMPLE_FWD_XDESC, x, image(&WindowAxis::input))
            .writes(CUDNN_ATTR_OPERATION_RESAMPLE_FWD_YDESC, y, image(&WindowAxis::output));
        if (winners_) operation.writes(CUDNN_ATTR_OPERATION_RESAMPLE_FWD_IDXDESC, winners_, image(&WindowAxis::output));
        return operation;
    }

    [[nodiscard]] CudnnOperation backward(TensorRef dy, TensorRef dx) const {
        CudnnOperation operation(CUDNN_BACKEND_OPERATION_RESAMPLE_BWD_DESCRIPTOR);
        operation.set(CUDNN_ATTR_OPERATION_RESAMPLE_BWD_DESC, describe())
            .reads(CUDNN_ATTR_OPERATION_RESAMPLE_BWD_DYDESC, dy, image(&WindowAxis::output))
            .writes(CUDNN_ATTR_OPERATION_RESAMPLE_BWD_DXDESC, dx, image(&WindowAxis::input));
        if (winners_) operation.reads(CUDNN_ATTR_OPERATION_RESAMPLE_BWD_IDXDESC, winners_, image(&WindowAxis::output));
        return operation;
    }

private:
    [[nodiscard]] bool counts_padding() const { return op_.rule().count_padding && pads_; }

    [[nodiscard]] Shape image(int WindowAxis::* side) const {
        return LibraryWindow(window_).shape(node_.input()->shape, side);
    }

    [[nodiscard]] Descriptor describe() const {
        const cudnnResampleMode_t average =
            counts_padding() ? CUDNN_RESAMPLE_AVGPOOL_INCLUDE_PADDING : CUDNN_RESAMPLE_AVGPOOL_EXCLUDE_PADDING;
        const LibraryWindow window(window_);
        const auto fractions = [&](int WindowAxis::* member) {
            std::vector<cudnnFraction_t> list;
            for (const std::int64_t size : window.each(member)) list.push_back({size, 1});
            return list;
        };
        return Descriptor(CUDNN_BACKEND_RESAMPLE_DESCRIPTOR)
            .set(CUDNN_ATTR_RESAMPLE_MODE, CUDNN_TYPE_RESAMPLE_MODE, is_max() ? CUDNN_RESAMPLE_MAXPOOL : average)
            .set(CUDNN_ATTR_RESAMPLE_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT)
            .set(CUDNN_ATTR_RESAMPLE_NAN_PROPAGATION, CUDNN_TYPE_NAN_PROPOGATION, CUDNN_PROPAGATE_NAN)
            .set(CUDNN_ATTR_RESAMPLE_PADDING_MODE, CUDNN_TYPE_PADDING_MODE,
                 is_max() ? CUDNN_NEG_INF_PAD : CUDNN_ZERO_PAD)
            .set(CUDNN_ATTR_RESAMPLE_SPATIAL_DIMS, CUDNN_TYPE_INT64, window.rank())
            .set(CUDNN_ATTR_RESAMPLE_WINDOW_DIMS, CUDNN_TYPE_FRACTION, fractions(&WindowAxis::size))
            .set(CUDNN_ATTR_RESAMPLE_STRIDES, CUDNN_TYPE_FRACTION, fractions(&WindowAxis::stride))
            .set(CUDNN_ATTR_RESAMPLE_PRE_PADDINGS, CUDNN_TYPE_FRACTION, fractions(&WindowAxis::before))
            .set(CUDNN_ATTR_RESAMPLE_POST_PADDINGS, CUDNN_TYPE_FRACTION, fractions(&WindowAxis::after))
            .finalize();
    }

    const Node& node_;
    const PoolOp& op_;
    WindowGeometry window_;
    TensorRef winners_;
    bool adapts_ = false;
    bool pads_ = false;
    bool overhangs_ = false;
};

}  // namespace lamina::cuda
