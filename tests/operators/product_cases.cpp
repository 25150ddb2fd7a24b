// Products and convolutions that are wide enough for tensor cores, with what the plan makes their epilogues.

#include "operators/harness.h"
#include "support/catch.h"

namespace lamina::test {
namespace {

Graph bottleneck(const Shape& image, Index width, Index stride) {
    Graph graph;
    const std::string x = graph.input("x", image);
    graph.add(Conv2d{.filters = width, .kernel = 1, .bias = false});
    graph.add(BatchNorm{.activation = "tanh"});
    graph.add(Conv2d{.filters = width, .kernel = 3, .stride = stride, .padding = 1, .bias = false});
    graph.add(BatchNorm{.activation = "silu"});
    graph.add(Conv2d{.filters = 2 * width, .kernel = 1, .bias = false});
    const std::string branch = graph.add(BatchNorm{});
    graph.add(Conv2d{.filters = 2 * width, .kernel = 1, .stride = stride, .bias = false}, {x});
    const std::string shortcut = graph.add(BatchNorm{});
    graph.add(Add{.activation = "tanh"}, {branch, shortcut});
    return graph;
}

// The second layer's input is also a term of its epilogue, in both directions.
Graph residual(Index width) {
    Graph graph;
    graph.input("x", {width});
    const std::string first = graph.add(Dense{.units = width, .activation = "tanh"});
    const std::string second = graph.add(Dense{.units = width, .bias = false});
    const std::string sum = graph.add(Add{}, {first, second});
    graph.add(Dense{.units = 24}, {sum});
    return graph;
}

// The ReLU's mask is read in the product's epilogue. Rounding cannot change the sign of a sum of two inputs.
Graph masked(Index width) {
    Graph graph;
    const std::string x = graph.input("x", {width});
    const std::string y = graph.input("y", {width});
    graph.add(Add{.activation = "relu"}, {x, y});
    graph.add(Dense{.units = 24});
    return graph;
}

std::vector<Case> epilogue_cases() {
    return {
        {"masked", masked(72), 70},
        {"masked, of odd width", masked(27), 72},
        {"residual", residual(136), 200},
        {"bottleneck with strides", bottleneck({9, 8, 64}, 32, 2), 9},
    };
}

const Family epilogues("Products with epilogues", epilogue_cases);

std::vector<Case> tiling_cases() {
    const auto twice = [](const Shape& image, Conv2d layer) {
        layer.activation = "tanh";
        return Graph{image, {layer, layer}};
    };
    return {
        {"deep and few rows", {{1100}, {Dense{.units = 72, .activation = "gelu"}, Dense{.units = 600}}}, 5},
        {"odd widths", {{28}, {Dense{.units = 300, .activation = "tanh"}, Dropout{}, Dense{.units = 37}}}, 301},
        {"bottleneck", bottleneck({6, 7, 40}, 72, 1), 9},
        {"many tiles", twice({61, 67, 16}, {.filters = 24, .kernel = 3, .padding = 1}), 10},
        {"strides by axis",
         twice({23, 31, 18}, {.filters = 21, .kernel = {2, 5}, .stride = {3, 2}, .padding = {0, 2}})},
        {"dilated and strided",
         twice({19, 20, 16}, {.filters = 48, .kernel = 3, .stride = 2, .padding = 3, .dilation = {2, 3}})},
        {"mostly padding", twice({2, 1, 80}, {.filters = 80, .kernel = 3, .stride = 2, .padding = 1}), 70},
        {"transposed",
         {{5, 6, 32}, {ConvTranspose2d{.filters = 16, .kernel = 4, .stride = 2, .padding = 1, .activation = "tanh"}}}},
        {"sequence", {{300, 32}, {Conv1d{.filters = 40, .kernel = 5, .padding = 2, .activation = "tanh"}}}},
    };
}

}  // namespace

// Too large for finite differences, which check the same operators on smaller shapes.
TEST_CASE("Products of many tiles and taps match the Eigen code", "[device][gpu]") {
    for (const Case& test : tiling_cases()) check_against_eigen(test);
}

TEST_CASE("Classifiers of long rows match the Eigen code", "[device][gpu]") {
    // A mean over so many rows would leave deltas too small for fp16.
    const CrossEntropy summed{.reduction = Reduction::Sum};
    const Graph odd{{9}, {Dense{.units = 601, .bias = false}, BatchNorm{.activation = "silu"}, Dense{.units = 5}}};
    const Graph wide{{5}, {Dense{.units = 2050, .activation = "tanh"}, Dense{.units = 13}}};
    check_against_eigen({"sums of odd rows", odd, 403, summed});
    check_against_eigen({"few classes on the tensor cores", wide, 2001, summed});
}

}  // namespace lamina::test
