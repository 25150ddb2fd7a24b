#include <lamina/lamina.h>

#include "support/catch.h"
#include "support/compare.h"
#include "support/device.h"

#include <cmath>

namespace lamina::test {
namespace {

using Values = std::vector<float>;

Tensor resident(const Shape& shape, const Values& values) {
    return Tensor::copy_of(Tensor::from(shape, values), DataType::F32, device());
}

}  // namespace

TEST_CASE("Pooling blends in both directions", "[device]") {
    Function pool(Pool2d{}, {{2, 4, 1}}, execution());
    CHECK(pool.output_shape(3) == Shape{3, 1, 2, 1});
    const Tensor x = resident({1, 2, 4, 1}, {1, 5, 2, 2, 3, 4, 7, 0});
    const Tensor dy = resident({1, 1, 2, 1}, {1, 10});

    const Tensor y = resident({1, 1, 2, 1}, {std::nanf(""), std::nanf("")});
    pool.forward(x, y, {.alpha = 2});
    CHECK(y.to_vector<float>() == Values{10, 14});
    pool.forward(x, y, {.alpha = 3, .beta = 0.5}, Mode::Training);
    CHECK(y.to_vector<float>() == Values{20, 28});

    const Tensor dx = resident(x.shape, Values(8, 1));
    pool.backward(dy, dx, {.alpha = 2, .beta = 1});
    CHECK(dx.to_vector<float>() == Values{1, 7, 1, 1, 1, 1, 61, 1});

    pool.forward(x, y, {}, Mode::Training);
    pool.backward(dy, dx);
    CHECK(y.to_vector<float>() == Values{5, 7});
    CHECK(dx.to_vector<float>() == Values{0, 1, 0, 0, 0, 0, 10, 0});
    CHECK_THROWS_WITH(pool.backward(dy, dx), mentions("directly after forward"));
    CHECK_THROWS_WITH(pool.forward(x, x), mentions("must be [1, 1, 2, 1]"));
}

TEST_CASE("A function gives one result whatever the tensors' device and type and layout", "[device]") {
    Function convolve(Conv2d{.filters = 4, .kernel = 2, .activation = "tanh"}, {{5, 4, 3}}, execution());
    const Tensor x = Tensor::random({3, 5, 4, 3}, 1);
    const Tensor dy = Tensor::random(convolve.output_shape(3), 2);

    Network network = convolve.network().to(execution());
    ForwardPropagation forward(network);
    BackPropagation backward(network, forward, {.input_deltas = true});
    forward.propagate(x, Mode::Training);
    backward.propagate(dy);

    for (const Device where : {device(), Device::Cpu})
        for (const DataType type : {DataType::F32, DataType::F64})
            for (const Layout layout : {Layout::ChannelsLast, Layout::ChannelsFirst}) {
                const auto as_callers = [&](const TensorView& values) {
                    return to_layout(Tensor::copy_of(values, type, where), layout);
                };
                const Tensor input = as_callers(x);
                const Tensor dx = as_callers(Tensor::zeros(x.shape));
                const Tensor y = convolve(input, Mode::Training);
                convolve.backward(as_callers(dy), dx);

                CHECK(y.layout == layout);
                CHECK(relative_error(to_layout(y, Layout::ChannelsLast), forward.output()) < 1e-6);
                CHECK(relative_error(to_layout(dx, Layout::ChannelsLast), backward.input_delta()) < 1e-6);
                CHECK(relative_error(convolve.get_gradients().at(0).tensor, backward.get_gradients().at(0).tensor) <
                      1e-6);
            }
}

TEST_CASE("A function trains in place", "[device]") {
    Function silu(Activation{"silu"}, {{4}}, execution());
    const Values inputs{-2, -1, 0.5, 3};
    const auto gradient = [&](bool in_place) {
        const Tensor x = resident({1, 4}, inputs);
        const Tensor y = in_place ? x : Tensor::zeros_like(x);
        const Tensor dy = resident({1, 4}, Values(4, 1));
        const Tensor dx = in_place ? dy : Tensor::zeros_like(x);
        silu.forward(x, y, {}, Mode::Training);
        silu.backward(dy, dx);
        return dx.to_vector<float>();
    };
    CHECK(gradient(true) == gradient(false));
}

TEST_CASE("A function's tensors may overlap or be unaligned or pass straight through", "[device]") {
    const Tensor values = resident({4, 2}, {1, 2, 3, 4, 5, 6, 7, 8});
    Function add(Add{}, {{2}, {2}}, execution());
    add.forward(std::vector{values.slice(0, 3), values.slice(1, 3)}, values.slice(1, 3), {}, Mode::Training);
    CHECK(values.to_vector<float>() == Values{1, 2, 4, 6, 8, 10, 12, 14});

    const Tensor first = resident({3, 2}, Values(6));
    const Tensor second = resident({3, 2}, Values(6));
    add.backward(resident({3, 2}, {1, 2, 3, 4, 5, 6}), std::vector<TensorView>{first, second});
    CHECK(first.to_vector<float>() == Values{1, 2, 3, 4, 5, 6});
    CHECK(second.to_vector<float>() == first.to_vector<float>());

    CHECK(Function(Flatten{}, {{2}}, execution())(values).to_vector<float>() == values.to_vector<float>());
}

}  // namespace lamina::test
