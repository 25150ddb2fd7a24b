#include <lamina/operators/activation/sloped_ops.h>
#include <lamina/operators/elementwise/dropout_op.h>
#include <lamina/operators/layers/basic.h>
#include <lamina/operators/linear/bias_op.h>
#include <lamina/operators/linear/product_op.h>
#include <lamina/operators/normalization/batch_norm_op.h>
#include <lamina/operators/normalization/scaling_ops.h>
#include <lamina/operators/rearrangement/reshape_op.h>

namespace lamina {
namespace {

/// Shows the operator the sample with one channel for each slope. The views before and after it cost nothing.
template <class Op, class... Settings>
void host_with_slopes(Layer& layer, const Shape& slopes, const Settings&... settings) {
    const Shape sample = layer.output_shape();
    const bool regroups = slopes.size() != sample.back();
    if (regroups) layer.host<ReshapeOp>(Axes{sample.size() / slopes.size(), slopes.size()});
    layer.host<Op>(slopes, settings...);
    Axes original;
    original.sizes.assign(sample.begin(), sample.end());
    if (regroups) layer.host<ReshapeOp>(original);
}

}  // namespace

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

void LeakyRelu::fields(Fields& fields) { fields.optional("slope", slope); }

void LeakyRelu::build(Layer& layer) const { layer.host<LeakyOp>(slope); }

void PRelu::fields(Fields& fields) {
    fields.choice("slopes", slopes, {"single", "channel", "element"});
    fields.optional("initial", initial);
}

void PRelu::build(Layer& layer) const {
    const Shape sample = layer.output_shape();
    const std::array shapes{Shape{1}, Shape{sample.back()}, sample};
    host_with_slopes<PReluOp>(layer, shapes.at(static_cast<size_t>(slopes)), initial);
}

void Threshold::build(Layer& layer) { host_with_slopes<ThresholdOp>(layer, layer.output_shape()); }

void Scaling::fields(Fields& fields) {
    fields.optional("offset", offset);
    fields.optional("scale", scale);
}

void Scaling::build(Layer& layer) const { layer.host<ScalingOp>(false, offset, scale); }

void Unscaling::fields(Fields& fields) {
    fields.optional("offset", offset);
    fields.optional("scale", scale);
}

void Unscaling::build(Layer& layer) const { layer.host<ScalingOp>(true, offset, scale); }

void Bounding::fields(Fields& fields) {
    fields.optional("lower", lower);
    fields.optional("upper", upper);
}

void Bounding::build(Layer& layer) const { layer.host<BoundingOp>(lower, upper); }

void register_basic_layers() {
    register_layer<Dense>();
    register_layer<BatchNorm>();
    register_layer<Activation>();
    register_layer<Dropout>();
    register_layer<LeakyRelu>();
    register_layer<PRelu>();
    register_layer<Threshold>();
    register_layer<Scaling>();
    register_layer<Unscaling>();
    register_layer<Bounding>();
}

}  // namespace lamina
