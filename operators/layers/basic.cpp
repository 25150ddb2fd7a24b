#include <lamina/operators/elementwise/dropout_op.h>
#include <lamina/operators/layers/basic.h>
#include <lamina/operators/linear/bias_op.h>
#include <lamina/operators/linear/product_op.h>
#include <lamina/operators/normalization/batch_norm_op.h>

namespace lamina {

void Dense::fields(Fields& fields) {
    fields.required("units", units, positive_count);
    fields.optional("bias", bias);
}

void Dense::build(Layer& layer) const {
    const auto& product = layer.host<ProductOp>(units);
    if (bias) layer.host<BiasOp>(product.fan_in());
}

void BatchNorm::fields(Fields& fields) {
    fields.optional("epsilon", epsilon, non_negative);
    fields.optional("momentum", momentum, fraction);
}

void BatchNorm::build(Layer& layer) const { layer.host<BatchNormOp>(epsilon, momentum); }

void Activation::fields(Fields& fields) { fields.required("function", function); }

void Activation::build(Layer& layer) const { layer.host_activation(function); }

void Dropout::fields(Fields& fields) { fields.optional("rate", rate, fraction); }

void Dropout::build(Layer& layer) const { layer.host<DropoutOp>(rate); }

void register_basic_layers() {
    register_layer<Dense>();
    register_layer<BatchNorm>();
    register_layer<Activation>();
    register_layer<Dropout>();
}

}  // namespace lamina
