#include <lamina/operators/elementwise/add_op.h>
#include <lamina/operators/elementwise/dropout_op.h>
#include <lamina/operators/layers/layers.h>
#include <lamina/operators/linear/bias_op.h>
#include <lamina/operators/linear/convolution_op.h>
#include <lamina/operators/linear/product_op.h>
#include <lamina/operators/normalization/batch_norm_op.h>
#include <lamina/operators/pooling/pool_op.h>
#include <lamina/operators/rearrangement/concat_op.h>
#include <lamina/operators/rearrangement/flatten_op.h>

namespace lamina {

void Dense::fields(Fields& fields) {
    fields.required("units", units, positive_count);
    fields.optional("bias", bias);
}

void Dense::build(Layer& layer) const {
    const auto& product = layer.host<ProductOp>(units);
    if (bias) layer.host<BiasOp>(product.fan_in());
}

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

void BatchNorm::fields(Fields& fields) {
    fields.optional("epsilon", epsilon, non_negative);
    fields.optional("momentum", momentum, fraction);
}

void BatchNorm::build(Layer& layer) const { layer.host<BatchNormOp>(epsilon, momentum); }

void Activation::fields(Fields& fields) { fields.required("function", function); }

void Activation::build(Layer& layer) const { layer.host_activation(function); }

void Dropout::fields(Fields& fields) { fields.optional("rate", rate, fraction); }

void Dropout::build(Layer& layer) const { layer.host<DropoutOp>(rate); }

void Flatten::build(Layer& layer) { layer.host<FlattenOp>(); }

void Add::build(Layer& layer) { layer.host<AddOp>(); }

void Concat::build(Layer& layer) { layer.host<ConcatOp>(); }

}  // namespace lamina
