#include <lamina/cuda/libraries/cudnn_operation.h>
#include <lamina/cuda/libraries/libraries.h>
#include <lamina/cuda/libraries/linear_passes.h>
#include <lamina/operators/linear/convolution_op.h>
#include <lamina/operators/linear/linear_kernel.h>

namespace lamina::cuda {
namespace {

/// What cuDNN calls the parts of one pass.
struct Names {
    cudnnBackendDescriptorType_t operation;
    Descriptor::Attribute geometry, x, w, y, alpha, beta;
};

constexpr Names forward{CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR,
                        CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC,
                        CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X,
                        CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W,
                        CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y,
                        CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA,
                        CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA};

constexpr Names input_delta{CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR,
                            CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC,
                            CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX,
                            CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W,
                            CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY,
                            CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA,
                            CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA};

constexpr Names gradient{CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR,
                         CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC,
                         CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X,
                         CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW,
                         CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY,
                         CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA,
                         CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_BETA};

// cuDNN infers the groups from the channels of the input and of the weight.
Descriptor describe(const LibraryWindow& window) {
    return Descriptor(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR)
        .set(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT)
        .set(CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE, CUDNN_CROSS_CORRELATION)
        .set(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, CUDNN_TYPE_INT64, window.rank())
        .set(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, window.each(&WindowAxis::before))
        .set(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, window.each(&WindowAxis::after))
        .set(CUDNN_ATTR_CONVOLUTION_DILATIONS, window.each(&WindowAxis::dilation))
        .set(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, window.each(&WindowAxis::stride))
        .finalize();
}

class ConvolutionKernel final : public LinearKernel {
public:
    using LinearKernel::LinearKernel;

protected:
    void plan_pass(PlanBuilder& plan, const LinearPass& pass) override {
        plan_cudnn_pass(plan, pass, node().as<ConvolutionOp>().geometry());
    }
};

}  // namespace

void plan_cudnn_pass(PlanBuilder& plan, const LinearPass& pass, const WindowGeometry& geometry) {
    const Names names = pass.pick(forward, input_delta, gradient);
    CudnnOperation operation(names.operation);
    const LibraryWindow window(geometry);
    const auto add = [&](Descriptor::Attribute role, TensorRef tensor, int WindowAxis::* side) {
        if (tensor == pass.result())
            operation.writes(role, tensor, window.shape(tensor->shape, side));
        else
            operation.reads(role, tensor, window.shape(tensor->shape, side));
    };
    add(names.x, pass.x, &WindowAxis::input);
    add(names.w, pass.w, &WindowAxis::size);
    add(names.y, pass.y, &WindowAxis::output);
    operation.set(names.geometry, describe(window))
        .set(names.alpha, CUDNN_TYPE_FLOAT, 1.0F)
        .set(names.beta, CUDNN_TYPE_FLOAT, 0.0F)
        .as_matrix_work()
        .add_to(plan, LinearKernel::step_for(pass, "cuDNN convolution").kernel);
}

void register_cudnn_convolution() {
    register_kernel<ConvolutionKernel>("cuDNN convolution", Device::Cuda, Origin::Library, {one<ConvolutionOp>()});
}

}  // namespace lamina::cuda
