#include <lamina/cuda/libraries/cudnn_operation.h>
#include <lamina/cuda/libraries/libraries.h>
#include <lamina/framework/kernel/kernel.h>
#include <lamina/operators/activation/softmax_op.h>

#include <cudnn_ops.h>

namespace lamina::cuda {
namespace {

LAMINA_IMPORT(cudnn_library, cudnnCreateTensorDescriptor);
LAMINA_IMPORT(cudnn_library, cudnnDestroyTensorDescriptor);
LAMINA_IMPORT(cudnn_library, cudnnSetTensor4dDescriptor);
LAMINA_IMPORT(cudnn_library, cudnnSoftmaxBackward);
LAMINA_IMPORT(cudnn_library, cudnnSoftmaxForward);

constexpr float unit = 1;
constexpr float zero = 0;

// The graph API has no softmax node, and these calls are not deprecated.
class SoftmaxKernel final : public Kernel {
public:
    explicit SoftmaxKernel(const Match& match)
        : Kernel(match),
          handle_(CudaContext::of(match.plan).cudnn()),
          rows_(own(cudnnDestroyTensorDescriptor, cudnnCreateTensorDescriptor)) {
        const TensorView& x = *node().input();
        check(cudnnSetTensor4dDescriptor(rows_.get(), CUDNN_TENSOR_NCHW, cudnn_type(x.type), static_cast<int>(x.rows()),
                                         static_cast<int>(x.columns()), 1, 1));
    }

    void plan_forward(PlanBuilder& plan) override {
        plan.add({.kernel = "cuDNN softmax", .reads = node().inputs, .writes = node().outputs, .run = [this] {
                      check(cudnnSoftmaxForward(handle_, CUDNN_SOFTMAX_ACCURATE, CUDNN_SOFTMAX_MODE_INSTANCE, &unit,
                                                rows_.get(), node().input()->data, &zero, rows_.get(),
                                                node().output()->data));
                  }});
    }

    void plan_backward(PlanBuilder& plan) override {
        const TensorRef y = node().output();
        const TensorRef dy = plan.delta(y);
        const TensorRef dx = plan.new_delta(node().input());
        plan.add({.kernel = "cuDNN softmax", .reads = {y, dy}, .writes = {dx}, .run = [this, y, dy, dx] {
                      check(cudnnSoftmaxBackward(handle_, CUDNN_SOFTMAX_ACCURATE, CUDNN_SOFTMAX_MODE_INSTANCE, &unit,
                                                 rows_.get(), y->data, rows_.get(), dy->data, &zero, rows_.get(),
                                                 dx->data));
                  }});
    }

private:
    cudnnHandle_t handle_;
    Owned<cudnnTensorDescriptor_t> rows_;
};

}  // namespace

void register_cudnn_softmax() {
    register_kernel<SoftmaxKernel>("cuDNN softmax", Device::Cuda, Origin::Library, {one<SoftmaxOp>()});
}

}  // namespace lamina::cuda
