#include <lamina/framework/training/inference.h>
#include <lamina/framework/workspace/predictor.h>
#include <lamina/operators/layers/layers.h>

#include "support/catch.h"
#include "support/compare.h"
#include "support/device.h"

#include <array>

namespace lamina::test {

TEST_CASE("A Predictor gives each sample its own result at any batch size", "[device]") {
    // Large enough that the CPU reads some pieces in place and copies others.
    const std::vector<LayerDefinition> layers{Conv2d{.filters = 8, .kernel = 3, .activation = "relu"}, Flatten{},
                                              Dense{.units = 5}};
    const Network reference({8, 8, 4}, layers, {.device = Device::Cpu, .kernels = Kernels::Reference});
    const Tensor x = Tensor::random({140, 8, 8, 4}, 1);
    const Tensor expected = predict(reference, Dataset(x));

    for (const Precision precision : {Precision::Fp32, Precision::Bf16}) {
        const Network network =
            reference.to({.device = device(), .precision = precision, .tune = false, .poison = true});
        Predictor predictor(network);
        for (const Index count : {3, 1, 131, 4, 31, 3, 128}) {
            INFO(describe(network.execution()) << ", " << count << " samples");
            std::vector<float> y(count * 5 + 1, 7);
            predictor.predict(x.slice(140 - count, count).values<float>(), std::span(y).first(count * 5));
            CHECK(relative_error(TensorView::of(y.data(), {count, 5}), expected.slice(140 - count, count)) <
                  tolerance(precision));
            CHECK(y.back() == 7);
        }
    }
}

TEST_CASE("A Predictor takes several tensors, of any type, on the host or its device", "[device]") {
    Graph graph;
    const auto tokens = graph.input("tokens", {4});
    const auto features = graph.input("features", {2048});
    graph.add(Embedding{.vocabulary = 9, .features = 8}, tokens);
    const auto both = graph.add(Concat{}, {graph.add(Flatten{}), features});
    graph.set_outputs({graph.add(Dense{.units = 2}, both), graph.add(Dense{.units = 3}, both)});
    const Network network(graph, execution());

    const Tensor ids = Tensor::random({11, 4}, 1, 0, 9, DataType::I64);
    const Tensor values = Tensor::random({11, 2048}, 2);
    ForwardPropagation forward(network);
    forward.propagate(std::array<TensorView, 2>{ids, values});

    Predictor predictor(network);
    for (const auto& [type, place] : {std::pair{DataType::F32, device()}, {DataType::F64, Device::Cpu}}) {
        const Tensor given = Tensor::copy_of(values, type, place);
        const Tensor first = Tensor::zeros({11, 2}, type, place);
        const Tensor second = Tensor::zeros({11, 3}, type, place);
        predictor.predict(std::array<TensorView, 2>{ids, given}, std::array<TensorView, 2>{first, second});
        CHECK(relative_error(first, forward.output(0)) < 1e-5);
        CHECK(relative_error(second, forward.output(1)) < 1e-5);
    }

    ids.values<std::int64_t>()[42] = 9;
    const Tensor room = Tensor::zeros({11, 2});
    CHECK_THROWS_WITH(predictor.predict(std::array<TensorView, 2>{ids, values}, std::array<TensorView, 1>{room}),
                      mentions("sample 10 holds 9"));
}

TEST_CASE("A Predictor bounds its pieces, and follows changes of the weights") {
    Network network({3}, {Dense{.units = 1 << 19}, Dense{.units = 1}}, execution());
    Predictor predictor(network);
    CHECK(predictor.largest_piece() == 16);

    const Tensor x = Tensor::random({18, 3}, 1);
    const Tensor y = Tensor::zeros({18, 1});
    for (const int seed : {1, 2}) {
        network.initialize(seed);
        predictor.predict(x, y);
        CHECK(relative_error(y, predict(network, Dataset(x), 6)) < 1e-4);
    }
}

TEST_CASE("A Predictor's threads may each take some of the samples") {
    const Network network({40}, {Dense{.units = 600, .activation = "relu"}, Dense{.units = 3}},
                          {.device = Device::Cpu, .threads = 3, .poison = true});
    const Tensor x = Tensor::random({1700, 40}, 1);
    const Tensor expected = predict(network, Dataset(x));
    Predictor predictor(network);
    for (const Index count : {1700, 23, 47, 100}) {
        const Tensor y = Tensor::zeros({count, 3});
        predictor.predict(x.slice(0, count), y);
        CHECK(relative_error(y, expected.slice(0, count)) < 1e-5);
    }
}

TEST_CASE("A Predictor says what is wrong with a call, and goes on working") {
    const Network network({3}, {Dense{.units = 2}}, execution());
    Predictor predictor(network);
    std::vector<float> x(6, 1);
    std::vector<float> y(4);
    const std::span all(x);

    CHECK_THROWS_WITH(predictor.predict(all.first(5), y), mentions("samples of 3 values") && mentions("given 5"));
    CHECK_THROWS_WITH(predictor.predict(all.first(0), y), mentions("no samples"));
    CHECK_THROWS_WITH(predictor.predict(all.first(3), y), mentions("room for 4 values, but 1 sample(s) give 2"));
    CHECK_THROWS_WITH(predictor.predict(all, all.last(4)), mentions("overlaps"));
    CHECK_THROWS_WITH(predictor.predict(Tensor::zeros({2, 3}), Tensor::zeros({2, 2}, DataType::I32)),
                      mentions("instead of floats"));
    CHECK_THROWS_WITH(predictor.reserve(0), mentions("not 0"));

    predictor.predict(x, y);
    CHECK(y == ForwardPropagation(network).predict(TensorView::of(x.data(), {2, 3})).to_vector<float>());
}

}  // namespace lamina::test
