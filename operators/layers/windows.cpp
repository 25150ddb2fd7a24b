#include <lamina/operators/layers/windows.h>
#include <lamina/operators/linear/bias_op.h>
#include <lamina/operators/linear/convolution_op.h>
#include <lamina/operators/pooling/pool_op.h>

namespace lamina {

void Conv2d::fields(Fields& fields) {
    fields.required("filters", filters, positive_count);
    fields.required("kernel", kernel, positive_count);
    fields.optional("stride", stride, positive_count);
    fields.optional("padding", padding);
    fields.optional("dilation", dilation, positive_count);
    fields.optional("groups", groups, positive_count);
    fields.optional("bias", bias);
}

void Conv2d::build(Layer& layer) const {
    const auto& convolution = layer.host<ConvolutionOp>(filters, Window{kernel, stride, padding, dilation}, groups);
    if (bias) layer.host<BiasOp>(convolution.fan_in());
}

void Pool2d::fields(Fields& fields) {
    fields.choice("method", method, {"max", "average"});
    fields.optional("window", window, positive_count);
    fields.optional("stride", stride, positive_count);
    fields.optional("padding", padding);
    fields.optional("ceil_mode", ceil_mode);
    fields.optional("count_padding", count_padding);
}

void Pool2d::build(Layer& layer) const {
    const Window sliding{
        .size = window, .stride = stride.empty() ? window : stride, .padding = padding, .ceil_mode = ceil_mode};
    layer.host<PoolOp>(method, sliding, count_padding);
}

void GlobalPool::fields(Fields& fields) { fields.choice("method", method, {"max", "average"}); }

void GlobalPool::build(Layer& layer) const { layer.host<GlobalPoolOp>(method); }

void register_window_layers() {
    register_layer<Conv2d>();
    register_layer<Pool2d>();
    register_layer<GlobalPool>();
}

}  // namespace lamina
