// Pooling and convolution over random geometry, against their definitions and their transposes.

#include <lamina/lamina.h>

#include "support/catch.h"
#include "support/compare.h"
#include "support/device.h"
#include "support/property.h"

#include <nlohmann/json.hpp>

#include <cmath>
#include <numeric>

namespace lamina::test {
namespace {

using Values = std::vector<double>;
constexpr double nan = std::numeric_limits<double>::quiet_NaN();
constexpr double infinity = std::numeric_limits<double>::infinity();

bool draw_flag() { return draw(0, 1) == 1; }

/// A cell that a window reads, and by which of its taps.
struct Read {
    Index cell;
    Index tap;
};

struct ListedWindow {
    std::vector<Read> reads;
    Index padded_size = 0;  ///< With the taps in the padding.
};

/// Every window of a geometry, written out, and the keys that describe it.
struct Windows {
    std::vector<ListedWindow> all{{{{0, 0}}, 1}};
    std::vector<Index> sides;
    std::vector<Index> pooled_sides;
    Json keys = Json::object();

    void add_axis(Index side, Index taps, const std::vector<ListedWindow>& along) {
        std::vector<ListedWindow> product;
        for (const ListedWindow& outer : all)
            for (const ListedWindow& inner : along) {
                product.push_back({{}, outer.padded_size * inner.padded_size});
                for (const Read& a : outer.reads)
                    for (const Read& b : inner.reads)
                        product.back().reads.push_back({a.cell * side + b.cell, a.tap * taps + b.tap});
            }
        all = std::move(product);
        sides.push_back(side);
        pooled_sides.push_back(std::ssize(along));
    }

    [[nodiscard]] Json layer(const std::string& kind) const {
        Json json = keys;
        json["type"] = kind + std::to_string(sides.size()) + "d";
        return json;
    }
};

/// Adds a random sliding axis. Returns how many cells are left over after its last window.
Index add_sliding_axis(Windows& windows, bool pools, bool ceil_mode) {
    const Index size = draw(1, 4);
    const Index stride = draw(1, 3);
    const Index dilation = pools ? 1 : draw(1, 2);
    const Index before = draw(0, pools ? size / 2 : 3);
    const Index after = draw(0, pools ? size / 2 : 3);
    const Index span = (size - 1) * dilation + 1;
    const Index side = std::max<Index>(span - before - after, 1) + draw(0, 5);

    std::vector<ListedWindow> along;
    const Index end = side + after;
    for (Index start = -before; ceil_mode ? start + span < end + stride && start < side : start + span <= end;
         start += stride) {
        along.emplace_back();
        for (Index tap = 0, cell = start; tap < size && cell < end; ++tap, cell += dilation) {
            ++along.back().padded_size;
            if (cell >= 0 && cell < side) along.back().reads.push_back({cell, tap});
        }
    }
    windows.add_axis(side, size, along);
    windows.keys[pools ? "window" : "kernel"].push_back(size);
    windows.keys["stride"].push_back(stride);
    windows.keys["padding"].push_back(Json::array({before, after}));
    if (!pools) windows.keys["dilation"].push_back(dilation);
    return (before + end - span) % stride;
}

Windows pooling_windows() {
    Windows windows;
    const bool ceil_mode = draw_flag();
    windows.keys = {{"ceil_mode", ceil_mode}, {"count_padding", draw_flag()}};
    for (Index axes = draw(1, 3); axes > 0; --axes) add_sliding_axis(windows, true, ceil_mode);
    return windows;
}

Windows adaptive_windows() {
    Windows windows;
    for (Index axes = draw(1, 3); axes > 0; --axes) {
        const Index side = draw(1, 11);
        const Index count = draw(1, 7);
        std::vector<ListedWindow> along(count);
        for (Index i = 0; i < count; ++i)
            for (Index cell = i * side / count; cell < divide_up((i + 1) * side, count); ++cell)
                along[i].reads.push_back({cell, along[i].padded_size++});
        windows.add_axis(side, side, along);
        windows.keys["size"].push_back(count);
    }
    return windows;
}

Shape with_channels(std::vector<Index> sides, Index channels) {
    sides.push_back(channels);
    return Shape(sides);
}

/// Eighths, so that there are ties.
Values random_values(const Shape& shape) {
    Values values = Tensor::random(shape, draw(0, 1000), -16, 16).to_vector<double>();
    for (double& value : values) value = std::floor(value) / 8;
    return values;
}

/// For one sample. The input's delta is checked for the output's delta `dy`.
void assert_computes(const Json& layers, const Shape& shape, const Values& x, const Values& y, const Values& dy,
                     const Values& dx, const NamedTensors& weights = {}, const Values& gradient = {}) {
    const Json description{{"inputs", {{"x", std::vector(shape.begin(), shape.end())}}}, {"layers", layers}};
    for (const Execution& execution : all_executions()) {
        if (execution.precision != Precision::Fp32) continue;
        RC_LOG() << description.dump() << " on " << describe(execution) << '\n';
        const auto matches = [&](const TensorView& actual, const Values& expected) {
            return relative_error(actual, Tensor::from(actual.shape, expected)) <= tolerance(execution.precision);
        };

        Network network = Network::from_JSON(description, execution);
        network.set_weights(weights);
        ForwardPropagation forward(network);
        BackPropagation backward(network, forward, {.input_deltas = true});
        RC_ASSERT(matches(forward.predict(Tensor::from(shape.batched(1), x)), y));
        forward.propagate(Tensor::from(shape.batched(1), x), Mode::Training);
        RC_ASSERT(matches(forward.output(), y));
        backward.propagate(Tensor::from(network.output_shape().batched(1), dy));
        RC_ASSERT(matches(backward.input_delta(), dx));
        if (!weights.empty()) RC_ASSERT(matches(backward.get_gradients().at(0).tensor, gradient));
    }
}

/// Random values for both ends of some windows.
struct Operands {
    Operands(const Windows& windows, Index channels, Index filters)
        : image(with_channels(windows.sides, channels)),
          pooled(with_channels(windows.pooled_sides, filters)),
          x(random_values(image)),
          dy(random_values(pooled)),
          dx(x.size()),
          y(dy.size()) {}

    Shape image, pooled;
    Values x, dy, dx, y;
};

void assert_averages(const Windows& windows, const std::string& kind) {
    const Index channels = draw(1, 13);
    auto [image, pooled, x, dy, dx, y] = Operands(windows, channels, channels);
    for (Index i = 0; i < pooled.size(); ++i) {
        const ListedWindow& window = windows.all[i / channels];
        const auto divisor = static_cast<double>(windows.keys.value("count_padding", true) ? window.padded_size
                                                                                           : std::ssize(window.reads));
        for (const Read& read : window.reads) {
            y[i] += x[read.cell * channels + i % channels] / divisor;
            dx[read.cell * channels + i % channels] += dy[i] / divisor;
        }
    }

    Json layer = windows.layer(kind);
    layer["method"] = "average";
    if (kind != "unpool") {
        assert_computes(Json::array({layer}), image, x, y, dy, dx);
        return;
    }
    layer["size"] = windows.sides;
    assert_computes(Json::array({layer}), pooled, dy, dx, x, y);  // NOLINT(*-suspicious-call-argument): the transpose.
}

/// Also reverses the pooling, if it is a sliding one.
void assert_maxima(const Windows& windows, const std::string& kind) {
    const Index channels = draw(1, 13);
    const bool ignores_nan = draw_flag();
    auto [image, pooled, x, dy, dx, y] = Operands(windows, channels, channels);
    const Values unpooled_delta = random_values(image);
    std::ranges::replace(x, 0.5, nan);
    std::ranges::replace(x, -0.5, -infinity);

    Values unpooled(x.size());
    Values gathered(x.size());
    for (Index i = 0; i < pooled.size(); ++i) {
        Index winner = -1;
        for (const Read& read : windows.all[i / channels].reads) {
            const Index place = read.cell * channels + i % channels;
            const double value = ignores_nan ? std::fmax(x[place], -infinity) : x[place];
            if (winner >= 0 && !std::isnan(value) && !(value > y[i])) continue;
            winner = place;
            y[i] = value;
        }
        dx[winner] += dy[i];
        unpooled[winner] = y[i];
        gathered[winner] += unpooled_delta[winner];
    }

    Json pool = windows.layer(kind);
    pool.update({{"name", "pool"}, {"method", "max"}, {"nan", ignores_nan ? "ignore" : "propagate"}});
    assert_computes(Json::array({pool}), image, x, y, dy, dx);
    if (kind != "pool") return;

    Json unpool = windows.layer("unpool");
    unpool.update({{"size", windows.sides}, {"from", Json::array({"pool", "pool:winners"})}});
    assert_computes(Json::array({pool, unpool}), image, x, unpooled, unpooled_delta, gathered);
}

void assert_convolves(bool transposed) {
    Windows windows;
    std::vector<Index> left_over;
    for (Index axes = draw(1, 3); axes > 0; --axes) left_over.push_back(add_sliding_axis(windows, false, false));
    const Index groups = draw(1, 3);
    const Index group_channels = draw(1, 3);
    const Index group_filters = draw(1, 3);
    const Index channels = groups * group_channels;
    const Index filters = groups * group_filters;
    auto [image, pooled, x, dy, dx, y] = Operands(windows, channels, filters);

    const Shape kernel(windows.keys["kernel"].get<std::vector<Index>>());
    const Shape weight = kernel.batched(group_channels).batched(filters);
    const Values w = random_values(weight);
    Values dw(w.size());
    for (Index i = 0; i < pooled.size(); ++i)
        for (const Read& read : windows.all[i / filters].reads)
            for (Index channel = 0; channel < group_channels; ++channel) {
                const Index filter = i % filters;
                const Index place = read.cell * channels + filter / group_filters * group_channels + channel;
                const Index tap = (filter * group_channels + channel) * kernel.size() + read.tap;
                y[i] += w[tap] * x[place];
                dx[place] += w[tap] * dy[i];
                dw[tap] += x[place] * dy[i];
            }

    Json layer = windows.layer(transposed ? "conv_transpose" : "conv");
    layer.update({{"name", "c"}, {"filters", transposed ? channels : filters}, {"groups", groups}, {"bias", false}});
    const NamedTensors weights{{"c.weight", Tensor::from(weight, w)}};
    if (!transposed) {
        assert_computes(Json::array({layer}), image, x, y, dy, dx, weights, dw);
        return;
    }
    layer["output_padding"] = left_over;
    assert_computes(Json::array({layer}), pooled, dy, dx, x, y, weights, dw);  // NOLINT(*-suspicious-call-argument)
}

}  // namespace

TEST_CASE("Any average pooling follows its definition", "[device]") {
    check_property([] { assert_averages(pooling_windows(), "pool"); });
}

TEST_CASE("Any reverse average pooling is the transpose of the pooling", "[device]") {
    check_property([] { assert_averages(pooling_windows(), "unpool"); });
}

TEST_CASE("Any max pooling and its reverse follow their definitions", "[device]") {
    check_property([] { assert_maxima(pooling_windows(), "pool"); });
}

TEST_CASE("Any adaptive pooling follows its definition", "[device]") {
    check_property([] { (draw_flag() ? assert_maxima : assert_averages)(adaptive_windows(), "adaptive_pool"); });
}

TEST_CASE("Any convolution follows its definition", "[device]") {
    check_property([] { assert_convolves(false); });
}

TEST_CASE("Any transposed convolution is the transpose of the convolution", "[device]") {
    check_property([] { assert_convolves(true); });
}

TEST_CASE("A window that does not suit its input is refused with the reason") {
    const auto refuses = [](const Shape& shape, const LayerDefinition& layer, const char* reason) {
        CHECK_THROWS_WITH(Network(shape, {layer}, execution()), mentions(reason));
    };
    refuses({4, 4, 1}, Pool3d{}, "needs a volume");
    refuses({4, 1}, Pool1d{.window = {2, 2}}, "has 2 sizes");
    refuses({4, 4, 1}, Unpool2d{}, "needs its winners");

    Graph mismatched({4, 4, 1}, {Pool2d{.window = 3, .stride = 2, .padding = 1}});
    mismatched.add(Unpool2d{}, {"pool2d_0", "pool2d_0:winners"});
    CHECK_THROWS_WITH(Network(mismatched, execution()), mentions("same window, stride and padding"));
    refuses({4, 1}, Unpool1d{.method = PoolMethod::Average, .size = 10}, "pools back to 5");
    refuses({1, 1}, ConvTranspose1d{.filters = 1, .kernel = 2, .padding = 1}, "leaves no steps");
    refuses({4, 1}, ConvTranspose1d{.filters = 1, .kernel = 2, .output_padding = 1}, "less than the stride");
}

}  // namespace lamina::test
