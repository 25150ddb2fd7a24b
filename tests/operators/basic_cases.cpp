#include "operators/harness.h"

namespace lamina::test {
namespace {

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
    for (const std::string& name : Registry<ActivationFactory>::instance().names()) {
        const bool takes_positives = name == "sqrt" || name == "log" || name == "reciprocal";
        cases.push_back({name, {{5, 37}, {takes_positives ? Activation{"softplus", name} : Activation{name}}}});
    }
    cases.push_back({"log softmax", {{5, 37}, {LogSoftmax{}}}});
    cases.push_back({"log softmax of a vector", {{10}, {LogSoftmax{}}}});
    return cases;
}

/// On the GPU, rows that take one thread, part of a warp, a warp, several warps, and more than a block can hold.
std::vector<Case> softmax_cases() {
    std::vector<Case> cases{{"softmax of two", {{2}, {Activation{"softmax"}}}, 300}};
    for (const Index classes : {136, 1000, 1031, 4099, 8200})
        cases.push_back({"softmax of " + std::to_string(classes), {{classes}, {Activation{"softmax"}}}, 5});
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

const Family pointwise("Pointwise chains", pointwise_cases);
const Family activation("Activations", activation_cases);
const Family softmax("Softmaxes", softmax_cases);
const Family graph_and_loss("Branches and losses", graph_and_loss_cases);

}  // namespace
}  // namespace lamina::test
