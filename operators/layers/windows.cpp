#include <lamina/framework/core/fail.h>
#include <lamina/operators/layers/windows.h>
#include <lamina/operators/linear/bias_op.h>
#include <lamina/operators/linear/convolution_op.h>
#include <lamina/operators/pooling/pool_op.h>
#include <lamina/operators/pooling/unpool_op.h>
#include <lamina/operators/recurrent/sequence_pool_op.h>

namespace lamina {
namespace {

void convolution_fields(Fields& fields, auto& layer) {
    fields.required("filters", layer.filters, positive_count);
    fields.required("kernel", layer.kernel, positive_count);
    fields.optional("stride", layer.stride, positive_count);
    fields.optional("padding", layer.padding);
    fields.optional("dilation", layer.dilation, positive_count);
    fields.optional("groups", layer.groups, positive_count);
    fields.optional("bias", layer.bias);
}

Window convolution_window(const auto& layer, Index rank) {
    return {.size = layer.kernel,
            .stride = layer.stride,
            .padding = layer.padding,
            .dilation = layer.dilation,
            .rank = rank};
}

void pooling_fields(Fields& fields, auto& layer) {
    method_field(fields, layer.method);
    fields.optional("window", layer.window, positive_count);
    fields.optional("stride", layer.stride, positive_count);
    fields.optional("padding", layer.padding);
    fields.optional("ceil_mode", layer.ceil_mode);
    fields.optional("count_padding", layer.count_padding);
}

Window pooling_window(const auto& layer, Index rank) {
    return {.size = layer.window,
            .stride = layer.stride.empty() ? layer.window : layer.stride,
            .padding = layer.padding,
            .ceil_mode = layer.ceil_mode,
            .rank = rank};
}

template <template <int> class Settings>
void register_each_rank() {
    register_layer<Settings<2>>();  // First, so that it is the one suggested for a name that lacks its rank.
    register_layer<Settings<1>>();
    register_layer<Settings<3>>();
}

}  // namespace

template <int rank>
void Conv<rank>::fields(Fields& fields) {
    convolution_fields(fields, *this);
}

template <int rank>
void Conv<rank>::build(Layer& layer) const {
    const auto& convolution = layer.host<ConvolutionOp>(filters, convolution_window(*this, rank), groups);
    if (bias) layer.host<BiasOp>(convolution.fan_in());
}

template <int rank>
void ConvTranspose<rank>::fields(Fields& fields) {
    convolution_fields(fields, *this);
    fields.optional("output_padding", output_padding, non_negative);
}

template <int rank>
void ConvTranspose<rank>::build(Layer& layer) const {
    const auto& convolution =
        layer.host<TransposedConvolutionOp>(filters, convolution_window(*this, rank), groups, output_padding);
    if (bias) layer.host<BiasOp>(convolution.fan_in());
}

template <int rank>
void Pool<rank>::fields(Fields& fields) {
    pooling_fields(fields, *this);
    nan_field(fields, nan);
}

template <int rank>
void Pool<rank>::build(Layer& layer) const {
    layer.host<PoolOp>(PoolRule{method, count_padding, nan}, pooling_window(*this, rank));
}

template <int rank>
void AdaptivePool<rank>::fields(Fields& fields) {
    method_field(fields, method);
    fields.required("size", size, positive_count);
    nan_field(fields, nan);
}

template <int rank>
void AdaptivePool<rank>::build(Layer& layer) const {
    layer.host<AdaptivePoolOp>(PoolRule{.method = method, .nan = nan}, size, rank);
}

template <int rank>
void Unpool<rank>::fields(Fields& fields) {
    pooling_fields(fields, *this);
    fields.optional("size", size, positive_count);
}

template <int rank>
void Unpool<rank>::build(Layer& layer) const {
    layer.host<UnpoolOp>(PoolRule{method, count_padding}, pooling_window(*this, rank), size);
}

void GlobalPool::fields(Fields& fields) {
    method_field(fields, method);
    nan_field(fields, nan);
}

void GlobalPool::build(Layer& layer) const {
    const bool has_lengths = layer.input_shapes().size() > 1;
    if (has_lengths && nan == PoolNan::Ignore) fail(R"(cannot both take lengths and ignore NaN; leave out "nan")");
    if (has_lengths)
        layer.host<SequencePoolOp>(method);
    else
        layer.host<GlobalPoolOp>(PoolRule{.method = method, .nan = nan});
}

template struct Conv<1>;
template struct Conv<2>;
template struct Conv<3>;
template struct ConvTranspose<1>;
template struct ConvTranspose<2>;
template struct ConvTranspose<3>;
template struct Pool<1>;
template struct Pool<2>;
template struct Pool<3>;
template struct AdaptivePool<1>;
template struct AdaptivePool<2>;
template struct AdaptivePool<3>;
template struct Unpool<1>;
template struct Unpool<2>;
template struct Unpool<3>;

void register_window_layers() {
    register_each_rank<Conv>();
    register_each_rank<ConvTranspose>();
    register_each_rank<Pool>();
    register_each_rank<AdaptivePool>();
    register_each_rank<Unpool>();
    register_layer<GlobalPool>();
}

}  // namespace lamina
