// Convolutions, poolings and resizing.

#include <lamina/operators/layers/rearranging.h>
#include <lamina/operators/layers/windows.h>
#include <lamina/serialization/onnx/import/call.h>

#include <algorithm>
#include <cmath>

namespace lamina::onnx::importing {
namespace {

/// Calls `make<rank>()` for the number of spatial axes.
LayerDefinition for_rank(size_t rank, const auto& make) {
    if (rank == 1) return make.template operator()<1>();
    return rank == 2 ? make.template operator()<2>() : make.template operator()<3>();
}

Value on_images(Builder& builder, const Value& x, const LayerDefinition& layer, Weights weights = {}) {
    const Reading images = builder.read(x.transposed(moving(x.rank(), 1, x.rank() - 1)));
    const Value result = builder.value_of(builder.add(layer, {images}, std::move(weights)));
    return result.transposed(moving(x.rank(), x.rank() - 1, 1)).typed_like(x);
}

/// The attributes that say where a node's windows lie.
class Sliding {
public:
    Sliding(const Call& call, const Value& x, const Integers& default_kernel)
        : call_(call), rank_(x.rank() - 2), sides_(x.extents()) {
        sides_.erase(sides_.begin(), sides_.begin() + 2);
        kernel = sizes("kernel_shape", default_kernel, 1, rank_);
        strides = sizes("strides", Integers(rank_, 1), 1, rank_);
        dilations = sizes("dilations", Integers(rank_, 1), 1, rank_);
        pads = sizes("pads", Integers(2 * rank_), 0, 2 * rank_);
    }

    [[nodiscard]] Integers sizes(const char* attribute, const Integers& otherwise, Index least, size_t count) const {
        constexpr Index most = Index{1} << 24U;
        auto numbers = call_.get<Integers>(attribute, otherwise);
        if (numbers.size() != count || std::ranges::min(numbers) < least || std::ranges::max(numbers) > most)
            fail("{} = {} does not suit {} spatial axes", attribute, printed(numbers), rank_);
        return numbers;
    }

    [[nodiscard]] std::string automatic() const { return call_.get<std::string>("auto_pad", "NOTSET"); }
    [[nodiscard]] Index side(size_t axis) const { return sides_[axis]; }
    [[nodiscard]] Index reach(size_t axis) const { return (kernel[axis] - 1) * dilations[axis] + 1; }

    void share_out(size_t axis, Index total) {
        pads[axis] = automatic() == "SAME_UPPER" ? total / 2 : total - total / 2;
        pads[rank_ + axis] = total - pads[axis];
    }

    /// For "SAME", as much as gives one output for each stride.
    void pad_automatically() {
        for (size_t axis = 0; axis < rank_ && automatic().starts_with("SAME"); ++axis) {
            const Index last_start = (side(axis) - 1) / strides[axis] * strides[axis];
            share_out(axis, std::max<Index>(last_start + reach(axis) - side(axis), 0));
        }
    }

    [[nodiscard]] Padding padding() const {
        return Padding::uneven(axes_from(std::span(pads).first(rank_)), axes_from(std::span(pads).last(rank_)));
    }

    Integers kernel, strides, dilations, pads;

private:
    const Call& call_;
    size_t rank_;
    Integers sides_;
};

/// Checks the weight against the images, and gives its sides.
Integers kernel_of(const Call& call, size_t channel_axis, Index groups) {
    const Value& x = call.real();
    require_rank(x, 3, 5);
    const Integers weight = call.constant(1).extents();
    if (weight.size() != x.rank() || groups < 1 || groups > x.extent(1) || x.extent(1) > max_elements ||
        weight[channel_axis] != x.extent(1) / (channel_axis == 1 ? groups : 1) || call.input(1).size() > max_elements)
        fail("a weight shaped {} in {} groups does not suit {} channels", printed(weight), groups, x.extent(1));
    Integers kernel(weight.begin() + 2, weight.end());
    if (call.get<Integers>("kernel_shape", kernel) != kernel) fail("its kernel_shape is not that of its weight");
    return kernel;
}

Weights convolution_weights(const Call& call, Index filters) {
    Weights weights{{"weight", call.constant(1)}};
    if (call.has(2)) weights["bias"] = call.builder.reshape(call.constant(2), {filters});
    return weights;
}

/// The images before a Pad whose zeros the convolution can add itself.
Value without_zeros(const Call& call, Integers& pads) {
    const auto padded = call.scope.paddings.find(call.node.inputs.front());
    if (padded == call.scope.paddings.end()) return call.input();
    const auto& [source, added] = padded->second;
    const size_t rank = source.rank();
    if (std::ranges::min(added) < 0 || added[0] + added[1] + added[rank] + added[rank + 1] > 0) return call.input();
    for (size_t axis = 2; axis < rank; ++axis) {
        pads[axis - 2] += added[axis];
        pads[rank + axis - 4] += added[rank + axis];
    }
    return source;
}

Value translate_convolution(Call& call) {
    const auto groups = call.get<Index>("group", 1);
    Sliding window(call, call.real(), kernel_of(call, 1, groups));
    window.pad_automatically();
    const Value x = without_zeros(call, window.pads);
    const Index filters = call.input(1).extent(0);
    const LayerDefinition layer = for_rank(x.rank() - 2, [&]<int rank>() -> LayerDefinition {
        return Conv<rank>{filters,          axes_from(window.kernel),    axes_from(window.strides),
                          window.padding(), axes_from(window.dilations), groups,
                          call.has(2)};
    });
    return on_images(call.builder, x, layer, convolution_weights(call, filters));
}

Value translate_transposed_convolution(Call& call) {
    const auto groups = call.get<Index>("group", 1);
    const Value& x = call.real();
    Sliding window(call, x, kernel_of(call, 0, groups));
    const size_t spatial = x.rank() - 2;
    Integers extra = window.sizes("output_padding", Integers(spatial), 0, spatial);
    const bool has_shape = call.node.attributes.contains("output_shape");
    for (size_t axis = 0; axis < spatial && (has_shape || window.automatic().starts_with("SAME")); ++axis) {
        const Index stride = window.strides[axis];
        const Index wanted =
            has_shape ? window.sizes("output_shape", {}, 1, spatial)[axis] : window.side(axis) * stride;
        const Index spare = (window.side(axis) - 1) * stride + window.reach(axis) + extra[axis] - wanted;
        window.share_out(axis, std::max<Index>(spare, 0));
        extra[axis] -= std::min<Index>(spare, 0);
    }
    const Index filters = call.input(1).extent(1) * groups;
    const LayerDefinition layer = for_rank(spatial, [&]<int rank>() -> LayerDefinition {
        return ConvTranspose<rank>{filters,
                                   axes_from(window.kernel),
                                   axes_from(window.strides),
                                   window.padding(),
                                   axes_from(extra),
                                   axes_from(window.dilations),
                                   groups,
                                   call.has(2)};
    });
    return on_images(call.builder, x, layer, convolution_weights(call, filters));
}

Value translate_pool(Call& call) {
    const Value& x = call.real();
    require_rank(x, 3, 5);
    Sliding window(call, x, {});
    window.pad_automatically();
    if (std::ranges::max(window.kernel) == 1 && std::ranges::max(window.strides) == 1 &&
        std::ranges::max(window.pads) == 0)
        return x;
    for (size_t axis = 0; axis < window.kernel.size() && call.flag("ceil_mode"); ++axis)
        if (window.automatic() == "VALID" && (window.side(axis) - window.kernel[axis]) % window.strides[axis] != 0)
            fail("ceil_mode with auto_pad = VALID is not supported, since ONNX and its runtimes differ on it");
    const bool is_max = call.node.type == "MaxPool";
    return on_images(call.builder, x, for_rank(x.rank() - 2, [&]<int rank>() -> LayerDefinition {
                         return Pool<rank>{.method = is_max ? PoolMethod::Max : PoolMethod::Average,
                                           .window = axes_from(window.kernel),
                                           .stride = axes_from(window.strides),
                                           .padding = window.padding(),
                                           .ceil_mode = call.flag("ceil_mode") && window.automatic() == "NOTSET",
                                           .count_padding = is_max || call.flag("count_include_pad")};
                     }));
}

Translator global_pool(PoolMethod method) {
    return single("", [=](Call& call) {
        require_rank(call.real(), 2);
        const Order axes = identity_order(call.input().rank());
        return reduce(call.builder, call.input(), {axes.begin() + 2, axes.end()}, method);
    });
}

/// One axis of a Resize.
struct Stretch {
    Index input;
    Index output;
    float scale;
};

/// In float32, as runtimes compute it.
float source_of(const std::string& mode, const Stretch& axis, Index position) {
    const auto at = static_cast<float>(position);
    if (mode == "asymmetric") return at / axis.scale;
    if (axis.output == 1 && mode != "half_pixel") return 0;
    if (mode == "align_corners") return at * static_cast<float>(axis.input - 1) / static_cast<float>(axis.output - 1);
    return (at + 0.5F) / axis.scale - 0.5F;
}

Integers nearest_indices(const Call& call, const std::string& mode, const Stretch& axis) {
    const auto rounding = call.get<std::string>("nearest_mode", "round_prefer_floor");
    Integers indices;
    for (Index position = 0; position < axis.output; ++position) {
        const float source = source_of(mode, axis, position);
        float nearest = rounding == "round_prefer_floor" ? std::ceil(source - 0.5F) : std::floor(source + 0.5F);
        if (!rounding.starts_with("round")) nearest = rounding == "floor" ? std::floor(source) : std::ceil(source);
        indices.push_back(std::clamp<Index>(static_cast<Index>(nearest), 0, axis.input - 1));
    }
    return indices;
}

std::vector<Stretch> stretches_of(const Call& call) {
    const Value& x = call.real();
    const bool has_sizes = call.has(3);
    const std::vector<double> numbers = call.constants.numbers(call.constant(has_sizes ? 3 : 2));
    if (x.rank() != 4 || numbers.size() != 4) fail("is supported only on images, with a size or scale for each axis");
    std::vector<Stretch> axes;
    for (size_t axis = 0; axis < 4; ++axis) {
        const auto input = static_cast<double>(x.extent(axis));
        const double output = has_sizes ? numbers[axis] : std::floor(input * numbers[axis]);
        if (std::isnan(output) || output < 1 || output > max_elements || (axis < 2 && output != input))
            fail("is supported only along the height and width, to sizes from 1 up");
        call.constants.charge(static_cast<Index>(input + output), 64);  // For the layer's tables.
        axes.push_back({x.extent(axis), static_cast<Index>(output),
                        static_cast<float>(has_sizes ? output / input : numbers[axis])});
    }
    return axes;
}

Value translate_resize(Call& call) {
    if (call.scope.opset < 11) fail("is supported from opset 11 on");
    const std::vector<Stretch> axes = stretches_of(call);
    const auto mode = call.get<std::string>("coordinate_transformation_mode", "half_pixel");
    Resize resize{.size = {axes[2].output, axes[3].output}};
    if (call.get<std::string>("mode", "nearest") == "linear") {
        resize.method = ResizeMethod::Bilinear;
        resize.align_corners = mode == "align_corners";
        for (const Stretch& axis : std::span(axes).last(2))
            if (mode == "asymmetric" || (mode == "pytorch_half_pixel" && axis.output == 1 && axis.input > 1) ||
                axis.scale != static_cast<float>(static_cast<double>(axis.output) / static_cast<double>(axis.input)))
                fail("mode = linear is not supported with {} at a scale of {} on {} pixels", mode, axis.scale,
                     axis.input);
        return on_images(call.builder, call.input(), resize);
    }

    const std::array indices{nearest_indices(call, mode, axes[2]), nearest_indices(call, mode, axes[3])};
    for (size_t axis = 0; axis < 2; ++axis)
        for (Index o = 0; o < axes[2 + axis].output; ++o)
            if (indices[axis][o] != o * axes[2 + axis].input / axes[2 + axis].output)
                return pick(call.builder, pick(call.builder, call.input(), 2, indices[0]), 3, indices[1]);
    return on_images(call.builder, call.input(), resize);
}

}  // namespace

void add_window_translators(Translators& translators) {
    translators["Conv"] = single(
        "auto_pad=NOTSET|VALID|SAME_UPPER|SAME_LOWER dilations group kernel_shape pads strides", translate_convolution);
    translators["ConvTranspose"] = single(
        "auto_pad=NOTSET|VALID|SAME_UPPER|SAME_LOWER dilations group kernel_shape pads strides "
        "output_padding output_shape",
        translate_transposed_convolution);
    translators["MaxPool"] = translators["AveragePool"] = single(
        "auto_pad=NOTSET|VALID|SAME_UPPER|SAME_LOWER dilations=1 kernel_shape pads strides ceil_mode "
        "count_include_pad storage_order",
        translate_pool);
    translators["GlobalAveragePool"] = global_pool(PoolMethod::Average);
    translators["GlobalMaxPool"] = global_pool(PoolMethod::Max);
    translators["Resize"] = single(
        "mode=nearest|linear coordinate_transformation_mode=half_pixel|pytorch_half_pixel|align_corners|asymmetric "
        "nearest_mode=round_prefer_floor|round_prefer_ceil|floor|ceil antialias=0 keep_aspect_ratio_policy=stretch "
        "cubic_coeff_a exclude_outside=0 extrapolation_value",
        translate_resize);
}

}  // namespace lamina::onnx::importing
