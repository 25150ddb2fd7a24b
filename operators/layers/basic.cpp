#include <lamina/operators/activation/activation_op.h>
#include <lamina/operators/activation/sloped_ops.h>
#include <lamina/operators/elementwise/broadcast_op.h>
#include <lamina/operators/elementwise/dropout_op.h>
#include <lamina/operators/elementwise/zeros_op.h>
#include <lamina/operators/layers/basic.h>
#include <lamina/operators/linear/bias_op.h>
#include <lamina/operators/linear/product_op.h>
#include <lamina/operators/linear/scale_op.h>
#include <lamina/operators/normalization/batch_norm_op.h>
#include <lamina/operators/normalization/scaling_ops.h>
#include <lamina/operators/pooling/pool_op.h>
#include <lamina/operators/rearrangement/reshape_op.h>

namespace lamina {
namespace {

Axes axes_of(const Shape& shape) {
    Axes axes;
    axes.sizes.assign(shape.begin(), shape.end());
    return axes;
}

/// Shows the operator the sample with one channel for each slope. The views before and after it cost nothing.
template <class Op, class... Settings>
void host_with_slopes(Layer& layer, const Shape& slopes, const Settings&... settings) {
    const Shape sample = layer.output_shape();
    const bool regroups = slopes.size() != sample.back();
    if (regroups) layer.host<ReshapeOp>(Axes{sample.size() / slopes.size(), slopes.size()});
    layer.host<Op>(slopes, settings...);
    if (regroups) layer.host<ReshapeOp>(axes_of(sample));
}

/// Adds a function of each row's maximum or mean to the rows in `slot`, which are shaped [rows, length, 1] as the
/// latest result is.
void add_to_rows(Layer& layer, size_t slot, PoolMethod method, const char* name, const ActivationFormula& function) {
    layer.host<AdaptivePoolOp>(PoolRule{.method = method}, Axes{layer.output_shape()[0], 1});
    layer.host<ActivationOp>(name, function);
    layer.host_on({slot, layer.last_slot()}, std::make_unique<BroadcastOp>(strided::Formula::Add));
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

void Scale::fields(Fields& fields) { fields.optional("initial", initial); }

void Scale::build(Layer& layer) const { layer.host<ScaleOp>(initial); }

void Bias::build(Layer& layer) { layer.host<BiasOp>(1, ParameterStyle{.initializer = Initializer::constant(0)}); }

void Constant::fields(Fields& fields) { fields.required("shape", shape, positive_count); }

void Constant::build(Layer& layer) const {
    layer.host<ZerosOp>(Shape{Shape(shape.sizes).size()});
    layer.host<BiasOp>(1,
                       ParameterStyle{.name = "weight", .initializer = Initializer::constant(0), .may_be_mask = true});
    layer.host<ReshapeOp>(shape);
}

void LogSoftmax::build(Layer& layer) {
    using S = const Symbol&;
    const Shape sample = layer.output_shape();
    const auto length = static_cast<double>(sample.back());
    layer.host<ReshapeOp>(Axes{-1, sample.back(), 1});
    add_to_rows(layer, layer.last_slot(), PoolMethod::Max, "negative",
                {[](S x) { return -x; }, [](S, S, S dy) { return -dy; }});
    const size_t shifted = layer.last_slot();
    layer.host_activation("exp");
    add_to_rows(layer, shifted, PoolMethod::Average, "negative_log",
                {[=](S mean) { return -log(length * mean); }, [](S mean, S, S dy) { return -dy / mean; }});
    layer.host<ReshapeOp>(axes_of(sample));
}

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
    register_layer<Scale>();
    register_layer<Bias>();
    register_layer<Constant>();
    register_layer<LogSoftmax>();
}

}  // namespace lamina
