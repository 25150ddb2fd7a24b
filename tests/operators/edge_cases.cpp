// Faults that other frameworks have had.

#include <lamina/lamina.h>
#include <lamina/operators/pooling/pool_op.h>

#include "support/catch.h"
#include "support/compare.h"
#include "support/device.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace lamina::test {
namespace {

using Values = std::vector<double>;
constexpr double nan = std::numeric_limits<double>::quiet_NaN();
constexpr double infinity = std::numeric_limits<double>::infinity();

/// Runs one sample in every execution, with each value in one channel and then in all of 32, since libraries choose
/// their code by that. Checks the output and, if given, the input's delta for output deltas of 1.
void check_image(const LayerDefinition& layer, Index height, const Values& input, const Values& output,
                 const Values& delta = {}, std::vector<LayerDefinition> layers_before = {}) {
    layers_before.push_back(layer);
    for (const Index channels : {1, 32})
        for (const Execution& execution : all_executions()) {
            INFO(channels << " channel(s) on " << describe(execution));
            const auto spread = [&](const Values& values, const Shape& shape) {
                Values repeated;
                for (const double value : values) repeated.insert(repeated.end(), channels, value);
                return Tensor::from(shape.batched(1), repeated);
            };
            const Shape shape{height, std::ssize(input) / height, channels};
            Network network(shape, layers_before, execution);
            REQUIRE(network.output_shape().size() == std::ssize(output) * channels);

            ForwardPropagation forward(network);
            BackPropagation backward(network, forward, {.input_deltas = true});
            const Tensor expected = spread(output, network.output_shape());
            CHECK(relative_error(forward.predict(spread(input, shape)), expected) <= tolerance(execution.precision));

            forward.propagate(spread(input, shape), Mode::Training);
            CHECK(relative_error(forward.output(), expected) <= tolerance(execution.precision));
            backward.propagate(Tensor::random(expected.shape, 0, 1, 1));
            if (!delta.empty()) CHECK(relative_error(backward.input_delta(), spread(delta, shape)) == 0);
        }
}

Values counting_from_one(size_t count) {
    Values values(count);
    std::iota(values.begin(), values.end(), 1);
    return values;
}

}  // namespace

TEST_CASE("Ceil mode keeps no window that holds only padding", "[device]") {
    check_image(Pool2d{.window = {1, 2}, .padding = {0, 1}, .ceil_mode = true}, 1, counting_from_one(5), {1, 3, 5});
}

TEST_CASE("An average counts padding but not what ceil mode adds", "[device]") {
    check_image(Pool2d{.method = PoolMethod::Average, .window = 3, .stride = 2, .padding = 1, .ceil_mode = true}, 4,
                counting_from_one(16), {14 / 9.0, 30 / 9.0, 2, 57 / 9.0, 11, 6, 4.5, 7.5, 4});
    check_image(Pool2d{.method = PoolMethod::Average, .stride = 1, .padding = Padding::uneven(0, 1)}, 2, {1, 1, 1, 1},
                {1, 0.5, 0.5, 0.25});
}

TEST_CASE("Max pooling and ReLU do not hide NaN", "[device]") {
    check_image(Pool2d{}, 2, {1, nan, 5, 6}, {nan}, {0, 1, 0, 0});
    check_image(Pool2d{}, 2, {nan, 7, nan, 6}, {nan}, {0, 0, 1, 0});
    check_image(Activation{"relu"}, 1, {nan, -1, 2}, {nan, 0, 2});
}

TEST_CASE("A window of minus infinity stays so and padding never wins", "[device]") {
    check_image(Pool2d{.window = 3, .stride = 2, .padding = 1}, 2, Values(4, -infinity), {-infinity}, {1, 0, 0, 0});
}

TEST_CASE("Only the first of tied maxima gets the gradient", "[device]") {
    check_image(Pool2d{}, 2, {1, 2, 2, 2}, {2}, {0, 1, 0, 0});
}

TEST_CASE("A maximum keeps those rules when it is fused with an activation", "[device]") {
    const Pool2d padded{.window = 3, .stride = 2, .padding = 1};
    const std::vector<LayerDefinition> before{Activation{"identity"}};
    check_image(padded, 2, {nan, 7, nan, 6}, {nan}, {0, 0, 1, 0}, before);
    check_image(padded, 2, Values(4, -infinity), {-infinity}, {1, 0, 0, 0}, before);
    check_image(padded, 2, {1, 2, 2, 2}, {2}, {0, 1, 0, 0}, before);
}

TEST_CASE("Threads that share a large window agree on its winner", "[device]") {
    Values input(400, 1);
    Values delta(400, 0);
    input[37] = input[38] = input[290] = 3;
    delta[37] = 1;
    check_image(GlobalPool{.method = PoolMethod::Max}, 20, input, {3}, delta);

    input[5] = input[130] = nan;
    std::swap(delta[37], delta[130]);
    check_image(GlobalPool{.method = PoolMethod::Max}, 20, input, {nan}, delta);
}

TEST_CASE("The running variance is the unbiased one", "[device]") {
    for (const Execution& execution : all_executions()) {
        INFO(describe(execution));
        Network network({1}, {BatchNorm{}}, execution);
        ForwardPropagation forward(network);
        const BackPropagation backward(network, forward, {});
        forward.propagate(Tensor::from({4, 1}, counting_from_one(4)), Mode::Training);
        CHECK(named(network.get_weights(), "batch_norm_0.running_mean").to_vector<double>()[0] == Approx(0.25));
        CHECK(named(network.get_weights(), "batch_norm_0.running_var").to_vector<double>()[0] ==
              Approx(0.9 + 0.1 * 5 / 3));
    }
}

TEST_CASE("A large mean does not swamp batch norm's variance", "[device]") {
    Network network({3}, {BatchNorm{.momentum = 1}}, execution());
    ForwardPropagation forward(network);
    const BackPropagation backward(network, forward, {});
    forward.propagate(Tensor::random({20000, 3}, 1, 9999, 10001), Mode::Training);
    for (const double variance : named(network.get_weights(), "batch_norm_0.running_var").to_vector<double>())
        CHECK(variance == Approx(1.0 / 3).epsilon(0.03));
}

TEST_CASE("Nor does an outlier in the first row", "[device]") {
    const Tensor values = Tensor::random({800'000, 1}, 1, 999, 1001);
    values.values<float>()[0] = 0;
    Network network({1}, {BatchNorm{.momentum = 1}}, execution());
    ForwardPropagation forward(network);
    const BackPropagation backward(network, forward, {});
    forward.propagate(values, Mode::Training);
    CHECK(named(network.get_weights(), "batch_norm_0.running_var").to_vector<double>()[0] ==
          Approx(1.25 + 1.0 / 3).epsilon(1e-3));
}

TEST_CASE("A last batch of one row leaves the running statistics as they were", "[device]") {
    const auto statistics_after = [](Index rows) {
        Network network({4}, {Dense{.units = 3}, BatchNorm{}, Dense{.units = 1}}, execution());
        Trainer(network,
                {.loss = MeanSquaredError{}, .optimizer = Adam{}, .batch_size = 32, .epochs = 1, .shuffle = false})
            .fit(Dataset(Tensor::random({rows, 4}, 1), Tensor::random({rows, 1}, 2)));
        return named(network.get_weights(), "batch_norm_1.running_var").to_vector<double>();
    };
    const Values variances = statistics_after(33);
    CHECK(variances == statistics_after(32));
    for (const double variance : variances) CHECK((variance > 0.9 && variance < 1));
}

TEST_CASE("Dropout draws anew at each replay and follows its seed and matches in backward", "[device]") {
    Network network({1024}, {Dropout{.rate = 0.5}}, execution());
    ForwardPropagation forward(network);
    BackPropagation backward(network, forward, {.input_deltas = true});
    const Tensor ones = Tensor::random({1, 1024}, 0, 1, 1);
    const auto next_mask = [&] {
        forward.propagate(ones, Mode::Training);
        backward.propagate(ones);
        const Values mask = forward.output().to_vector<double>();
        CHECK(backward.input_delta().to_vector<double>() == mask);
        CHECK(std::ranges::count(mask, 0) + std::ranges::count(mask, 2) == 1024);
        CHECK(std::abs(std::ranges::count(mask, 0) - 512) < 64);
        return mask;
    };

    forward.set_seed(1);
    const Values first = next_mask();
    const Values second = next_mask();
    CHECK(first != second);
    forward.set_seed(2);
    CHECK(next_mask() != first);
    forward.set_seed(1);
    CHECK(next_mask() == first);
    CHECK(next_mask() == second);
    CHECK(forward.predict(ones).to_vector<double>() == ones.to_vector<double>());
}

TEST_CASE("Adam's epsilon survives every precision", "[device]") {
    for (const Execution& execution : all_executions()) {
        INFO(describe(execution));
        Network network({2}, {Dense{.units = 1, .bias = false}}, execution);
        network.set_weights({{"dense_0.weight", Tensor::from({1, 2}, Values{1, 1})}});
        ForwardPropagation forward(network);
        BackPropagation backward(network, forward, {.optimizer = Adam{.learning_rate = 1e-3}});
        // Fp16 skips the first step, whose scaled delta overflows.
        for (int attempt = 0; attempt < 2 && backward.step_count() == 0; ++attempt) {
            forward.propagate(Tensor::from({1, 2}, Values{0, 1e-4}), Mode::Training);
            backward.propagate(Tensor::from({1, 1}, Values{1}));
            backward.update();
        }

        const std::vector<double> weights = network.get_weights().at(0).tensor.to_vector<double>();
        CHECK(weights[0] == 1);
        CHECK(weights[1] == Approx(0.999).epsilon(1e-6));
    }
}

TEST_CASE("A tensor beyond 32-bit offsets is refused", "[device]") {
    const Network network({1024}, {Activation{"softmax"}}, execution());
    CHECK_THROWS_WITH(report_inference(network, 2'097'153), mentions("smaller batch"));
}

TEST_CASE("Cross-entropy is exact for huge logits and counts the first maximum as the prediction", "[device]") {
    const Network network({3}, {Flatten{}}, execution());
    const Dataset data(Tensor::from({3, 3}, Values{1e4, 0, -1e4, 5, 5, 1, 5, 5, 1}),
                       Tensor::from({3}, std::vector{2, 0, 1}));
    const Metrics metrics = evaluate(network, CrossEntropy{}, data);
    CHECK(metrics.loss == Approx((2e4 + 2 * std::log(2 + std::exp(-4))) / 3).epsilon(1e-6));
    CHECK(metrics.accuracy == Approx(1.0 / 3));
}

TEST_CASE("Softmax gives nothing to -infinity, and keeps NaN to its row", "[device]") {
    for (const Index classes : {136, 1031, 8200}) {
        Values logits(3 * classes, -infinity);
        Values expected(3 * classes, 0);
        for (const Index likely : {Index{1}, classes - 1, 2 * classes + 7, 3 * classes - 9}) {
            logits[likely] = 1e4;
            expected[likely] = 0.5;
        }
        logits[classes] = 1;
        logits[2 * classes - 1] = nan;
        std::fill_n(expected.begin() + classes, classes, nan);

        for (const Execution& execution : all_executions()) {
            INFO(classes << " classes on " << describe(execution));
            const Network network({classes}, {Activation{"softmax"}}, execution);
            CHECK(relative_error(ForwardPropagation(network).predict(Tensor::from({3, classes}, logits)),
                                 Tensor::from({3, classes}, expected)) <= tolerance(execution.precision));
        }
    }
}

TEST_CASE("Cross-entropy counts the first maximum of a long row as the prediction", "[device]") {
    constexpr Index classes = 2052;
    Values logits(3 * classes, 0);
    for (Index row = 0; row < 3; ++row) logits[row * classes + 1023] = logits[row * classes + 2051] = 1;
    const Dataset data(Tensor::from({3, classes}, logits), Tensor::from({3}, std::vector{1023, 2051, 1023}));
    CHECK(evaluate(Network({classes}, {Flatten{}}, execution()), CrossEntropy{}, data).accuracy == Approx(2.0 / 3));
}

TEST_CASE("PoolOp is set by sizes and loads from JSON") {
    STATIC_REQUIRE(!std::is_copy_constructible_v<PoolOp>);
    PoolOp pool;
    pool.set(5, 9, 3, 3, 2, 2, 1, 0, 1, PoolOp::Method::Average);
    CHECK(pool.output_shape() == Shape{2, 10, 3});

    PoolOp loaded;
    loaded.from_JSON(pool.to_JSON());
    CHECK(loaded.to_JSON() == pool.to_JSON());
    CHECK(loaded.method() == PoolOp::Method::Average);
    CHECK(loaded.output_shape() == pool.output_shape());

    CHECK_THROWS_WITH(pool.set(5, 5, 1, 2, 2, 1, 1, 2, 0, PoolOp::Method::Max), mentions("more than half the window"));
    CHECK_THROWS_WITH(pool.set(2, 5, 1, 3, 2, 1, 1, 0, 0, PoolOp::Method::Max), mentions("spans 3 rows"));
    CHECK_THROWS_WITH(pool.set(5, 5, 1, 2, 2, 0, 1, 0, 0, PoolOp::Method::Max), mentions("stride"));
}

}  // namespace lamina::test
