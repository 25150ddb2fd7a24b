#include "operators/harness.h"

namespace lamina::test {
namespace {

constexpr auto average = PoolMethod::Average;

/// One layer that reads several inputs.
Graph joining(const std::vector<Shape>& shapes, const LayerDefinition& layer) {
    Graph graph;
    Names inputs;
    for (const Shape& shape : shapes) inputs.push_back(graph.input("x" + std::to_string(inputs.size()), shape));
    graph.add(layer, inputs);
    return graph;
}

/// The end of a residual block, read by two layers.
Graph residual(const Shape& shape, const std::string& activation) {
    Graph graph;
    const auto x = graph.input("x", shape);
    const auto shortcut = graph.input("shortcut", shape);
    const auto block = graph.add(Add{.activation = activation}, {graph.add(BatchNorm{}, x), shortcut});
    graph.add(Add{}, {graph.add(Activation{"tanh"}, block), block});
    return graph;
}

Graph two_heads() {
    Graph graph;
    const auto image = graph.input("image", {5, 4, 3});
    const auto features = graph.input("features", {6});
    const auto trunk = graph.add(Conv2d{.filters = 4, .kernel = 2, .activation = "tanh"}, image);
    const auto joined = graph.add(Concat{}, {graph.add(Flatten{}, trunk), features, graph.add(GlobalPool{}, trunk)});
    const auto hidden = graph.add(Dense{.units = 5, .activation = "sigmoid"}, joined);
    graph.set_outputs({graph.add(Dense{.units = 2}, hidden), hidden, trunk});
    return graph;
}

Graph doubled() {
    Graph graph;
    graph.input("x", {7});
    const auto hidden = graph.add(Dense{.units = 5});
    graph.add(Concat{}, {graph.add(Add{.activation = "silu"}, {hidden, hidden}), hidden, hidden});
    return graph;
}

}  // namespace

std::vector<Case> linear_cases() {
    return {
        {"dense", {{7}, {Dense{.units = 5}}}},
        {"dense of one sample and one unit", {{3}, {Dense{.units = 1}}}, 1},
        {"dense on a sequence", {{5, 16}, {Dense{.units = 8, .bias = false}}}},
        {"dense, wider than a tile", {{33}, {Dense{.units = 1030, .activation = "tanh"}}}, 67},
        {"convolution", {{9, 7, 3}, {Conv2d{.filters = 5, .kernel = 3, .padding = 1}}}},
        {"convolution of one channel", {{12, 12, 1}, {Conv2d{.filters = 32, .kernel = 3, .padding = 1}}}},
        {"convolution, aligned", {{8, 8, 32}, {Conv2d{.filters = 64, .kernel = 3, .stride = 2, .padding = 1}}}, 4},
        {"convolution, by axis",
         {{11, 8, 2}, {Conv2d{.filters = 3, .kernel = {3, 2}, .stride = {2, 3}, .padding = {2, 0}}}}},
        {"convolution, dilated", {{9, 10, 3}, {Conv2d{.filters = 4, .kernel = 3, .padding = 1, .dilation = {2, 3}}}}},
        {"convolution, same with an even kernel",
         {{5, 6, 3}, {Conv2d{.filters = 2, .kernel = {2, 4}, .padding = Padding::same()}}}},
        {"convolution, padded beyond the kernel", {{3, 3, 2}, {Conv2d{.filters = 3, .kernel = 1, .padding = 2}}}},
        {"convolution, grouped", {{6, 5, 6}, {Conv2d{.filters = 9, .kernel = 3, .groups = 3}}}},
        {"convolution, depthwise",
         {{7, 7, 16}, {Conv2d{.filters = 16, .kernel = 3, .stride = 2, .padding = 1, .groups = 16}}}},
        {"convolution, depthwise twice over", {{5, 5, 3}, {Conv2d{.filters = 6, .kernel = 3, .groups = 3}}}},
        {"convolution of one pixel", {{4, 5, 7}, {Conv2d{.filters = 6, .kernel = 1}}}},
        {"convolution of one pixel, strided", {{6, 5, 16}, {Conv2d{.filters = 24, .kernel = 1, .stride = 2}}}},
        {"convolution larger than the image", {{1, 1, 16}, {Conv2d{.filters = 16, .kernel = 3, .padding = 1}}}},
        {"convolution that meets few pixels",
         {{2, 3, 8}, {Conv2d{.filters = 8, .kernel = {3, 7}, .stride = 2, .padding = {1, 3}}}}},
    };
}

std::vector<Case> pooling_cases() {
    std::vector<Case> cases;
    for (const PoolMethod method : {PoolMethod::Max, average}) {
        const auto add = [&](const std::string& name, const Shape& shape, const LayerDefinition& layer) {
            cases.push_back({(method == average ? "average " : "max ") + name, {shape, {layer}}});
        };
        add("pool", {8, 8, 32}, Pool2d{.method = method});
        add("pool that leaves a rim", {7, 5, 3}, Pool2d{.method = method});
        add("pool, overlapping", {9, 8, 24}, Pool2d{.method = method, .window = 3, .stride = 2, .padding = 1});
        add("pool, by axis", {7, 11, 21},
            Pool2d{.method = method, .window = {2, 3}, .stride = {1, 4}, .padding = {1, 0}});
        add("pool in ceil mode", {6, 9, 2},
            Pool2d{.method = method, .window = {3, 2}, .stride = 2, .padding = 1, .ceil_mode = true});
        add("pool, padding not counted", {6, 6, 8},
            Pool2d{
                .method = method, .window = 3, .stride = 2, .padding = 1, .ceil_mode = true, .count_padding = false});
        add("pool, padded on one side", {4, 5, 1}, Pool2d{.method = method, .stride = 1, .padding = Padding::same()});
        add("pool with a large window", {20, 23, 5},
            Pool2d{.method = method, .window = {17, 18}, .stride = 2, .padding = 3});
        add("global pool", {7, 7, 40}, GlobalPool{.method = method});
        add("global pool of a sequence", {301, 3}, GlobalPool{.method = method});
    }
    return cases;
}

std::vector<Case> pointwise_cases() {
    return {
        {"batch norm", {{5}, {BatchNorm{}}}, 6},
        {"batch norm of one channel", {{9, 4, 1}, {BatchNorm{.epsilon = 1e-3, .momentum = 0.3}}}},
        {"batch norm of one image", {{3, 2, 7}, {BatchNorm{}}}, 1},
        {"batch norm of one value", {{7}, {BatchNorm{}}}, 1},
        {"batch norm and relu, many rows", {{37, 29, 24}, {BatchNorm{.activation = "relu"}}}},
        {"batch norm, many channels", {{50, 1000}, {BatchNorm{.activation = "gelu"}}}},
        {"residual with relu", residual({4, 3, 16}, "relu")},
        {"residual with odd channels", residual({31, 19, 13}, "silu")},
        {"add", joining({{4, 3}, {4, 3}}, Add{})},
        {"add of three", joining({{1031}, {1031}, {1031}}, Add{.activation = "tanh"})},
        {"dropout", {{9, 77}, {Dropout{.rate = 0.3}}}},
        {"dropout of nothing", {{9}, {Dropout{.rate = 0}}}},
        {"a long chain",
         {{24},
          {Dense{.units = 16, .activation = "elu"}, Dropout{.rate = 0.25, .activation = "tanh"}, Dropout{.rate = 0.5}}},
         40},
    };
}

std::vector<Case> activation_cases() {
    std::vector<Case> cases;
    for (const std::string& name : Registry<ActivationFactory>::instance().names())
        cases.push_back({name, {{5, 37}, {Activation{name}}}});
    cases.push_back({"softmax of two", {{2}, {Activation{"softmax"}}}, 300});
    cases.push_back({"softmax of a thousand", {{1000}, {Activation{"softmax"}}}});
    return cases;
}

std::vector<Case> graph_and_loss_cases() {
    return {
        {"flatten", {{2, 3, 5}, {Flatten{}}}},
        {"concat", joining({{3, 2, 5}, {3, 2, 1}, {3, 2, 4}}, Concat{})},
        {"concat, aligned", joining({{9, 16}, {9, 8}}, Concat{})},
        {"two inputs and three outputs", two_heads()},
        {"one tensor read four times", doubled()},
        {"cross-entropy", {{10}, {Flatten{}}}, 37, CrossEntropy{}},
        {"cross-entropy of many classes at each step", {{3, 1000}, {Activation{"identity"}}}, 5, CrossEntropy{}},
        {"cross-entropy of many rows", {{2}, {Flatten{}}}, 5000, CrossEntropy{}},
        {"mean squared error", {{5}, {Dense{.units = 3}}}, 7, MeanSquaredError{}},
    };
}

}  // namespace lamina::test
