// cuDNN's max pooling as a peer: its two calls alone, without the passes by which Kernels::Library mends their results.

#include <lamina/cuda/libraries/cudnn_resampling.h>
#include <lamina/framework/core/fail.h>

#include "../bench.h"

#include <cudnn_ops.h>

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

namespace lamina::cuda {
namespace {

class GraphPool final : public Kernel {
public:
    using Kernel::Kernel;

    void plan_forward(PlanBuilder& plan) override {
        Resampling(node(), plan).forward(node().input(), node().output()).add_to(plan, "cuDNN pool");
    }

    void plan_backward(PlanBuilder& plan) override {
        const TensorRef dy = plan.delta(node().output());
        Resampling(node(), plan).backward(dy, plan.new_delta(node().input())).add_to(plan, "cuDNN pool");
    }
};

class LegacyPool final : public Kernel {
public:
    explicit LegacyPool(const Match& match) : Kernel(match) {
        const WindowAxis& rows = node().as<PoolOp>().geometry().rows;
        const WindowAxis& columns = node().as<PoolOp>().geometry().columns;
        check(cudnnSetPooling2dDescriptor(window_.get(), CUDNN_POOLING_MAX, CUDNN_PROPAGATE_NAN, rows.size,
                                          columns.size, rows.before, columns.before, rows.stride, columns.stride));
    }

    void plan_forward(PlanBuilder& plan) override {
        plan.add({.kernel = "cuDNN pool",
                  .reads = {x_},
                  .writes = {y_},
                  .run = [this, cudnn = CudaContext::of(plan).cudnn()] {
                      check(cudnnPoolingForward(cudnn, window_.get(), &one, image_.get(), x_->data, &zero,
                                                pooled_.get(), y_->data));
                  }});
    }

    void plan_backward(PlanBuilder& plan) override {
        const TensorRef dy = plan.delta(y_);
        const TensorRef dx = plan.new_delta(x_);
        plan.add({.kernel = "cuDNN pool",
                  .reads = {x_, y_, dy},
                  .writes = {dx},
                  .run = [=, this, cudnn = CudaContext::of(plan).cudnn()] {
                      check(cudnnPoolingBackward(cudnn, window_.get(), &one, pooled_.get(), y_->data, pooled_.get(),
                                                 dy->data, image_.get(), x_->data, &zero, image_.get(), dx->data));
                  }});
    }

private:
    static constexpr float one = 1;
    static constexpr float zero = 0;

    static Owned<cudnnTensorDescriptor_t> describe(TensorRef tensor) {
        const auto extent = [&](size_t axis) { return static_cast<int>(tensor->shape[axis]); };
        auto descriptor = own(cudnnDestroyTensorDescriptor, cudnnCreateTensorDescriptor);
        check(cudnnSetTensor4dDescriptor(descriptor.get(), CUDNN_TENSOR_NHWC, cudnn_type(tensor->type), extent(0),
                                         extent(3), extent(1), extent(2)));
        return descriptor;
    }

    TensorRef x_ = node().input();
    TensorRef y_ = node().output();
    Owned<cudnnTensorDescriptor_t> image_ = describe(x_);
    Owned<cudnnTensorDescriptor_t> pooled_ = describe(y_);
    Owned<cudnnPoolingDescriptor_t> window_ = own(cudnnDestroyPoolingDescriptor, cudnnCreatePoolingDescriptor);
};

}  // namespace
}  // namespace lamina::cuda

// Among kernels of one origin, the later registered wins.
void lamina::bench::pool_with_cudnn(const std::string& interface) {
    if (interface == "graph")
        register_kernel<cuda::GraphPool>("peer pool", Device::Cuda, Origin::Lamina, {one<PoolOp>()});
    else if (interface == "legacy")
        register_kernel<cuda::LegacyPool>("peer pool", Device::Cuda, Origin::Lamina, {one<PoolOp>()});
    else
        fail("cuDNN's interfaces are 'graph' and 'legacy', not '{}'", interface);
}
