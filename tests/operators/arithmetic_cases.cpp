#include "operators/harness.h"
#include "support/catch.h"
#include "support/device.h"

namespace lamina::test {
namespace {

Graph squeeze_and_excitation() {
    Graph graph;
    const auto x = graph.input("x", {5, 3, 8});
    graph.add(GlobalPool{});
    graph.add(Multiply{}, {x, graph.add(Dense{.units = 8, .activation = "sigmoid"})});
    return graph;
}

/// Every element ties with itself.
Graph tied() {
    Graph graph;
    const auto x = graph.input("x", {7});
    graph.add(Multiply{}, {graph.add(Maximum{}, {x, x}), graph.add(Minimum{}, {x, x})});
    return graph;
}

std::vector<Case> product_cases() {
    return {
        {"multiply", joining({{4, 3}, {4, 3}}, Multiply{})},
        {"multiply by a column", joining({{5, 1}, {3, 5, 7}}, Multiply{})},
        {"multiply across a strip and one more", joining({{1025}, {3, 1}}, Multiply{}), 2},
        {"multiply many rows", joining({{2100, 8}, {8}}, Multiply{}), 1},
    };
}

std::vector<Case> sum_cases() {
    return {
        {"add a row", joining({{3, 5, 8}, {8}}, Add{})},
        {"add a row and a column", joining({{5, 1}, {3}}, Add{})},
        {"add an axis of one", joining({{1, 3}, {3}}, Add{})},
    };
}

std::vector<Case> gate_cases() { return {{"squeeze and excitation", squeeze_and_excitation()}}; }

std::vector<Case> extreme_cases() {
    return {
        {"minimum", joining({{5, 3}, {5, 3}}, Minimum{})},
        {"minimum with a row", joining({{8}, {3, 8}}, Minimum{})},
        {"maximum of a row and a column", joining({{5, 1}, {3}}, Maximum{})},
        {"ties", tied()},
    };
}

std::vector<Case> transpose_cases() {
    return {
        {"transpose to channels first", {{5, 3, 7}, {Transpose{.axes = {2, 0, 1}}}}},
        {"transpose of rows", {{5, 3, 8}, {Transpose{.axes = {1, 0, 2}}}}},
        {"transpose across tiles", {{72, 66}, {Transpose{.axes = {1, 0}, .activation = "tanh"}}}, 2},
        {"transpose of one axis", {{5}, {Transpose{.axes = {0}}}}},
    };
}

Graph class_token() {
    Graph graph;
    const auto x = graph.add(Scale{.initial = 0.5}, graph.input("x", {5, 8}));
    graph.add(Bias{.activation = "tanh"}, graph.add(Concat{}, {graph.add(Constant{.shape = {5, 3}}, x), x}));
    return graph;
}

std::vector<Case> choice_cases() {
    return {{"where", joining({{5, 7}, {5, 7}, {5, 7}}, Where{})},
            {"where, broadcast", joining({{7}, {1}, {3, 5, 1}}, Where{})},
            {"a constant, scale and bias", class_token()}};
}

std::vector<Case> matmul_cases() {
    return {
        {"matmul", joining({{2, 5, 7}, {2, 7, 3}}, Matmul{})},
        {"matmul of a column and a row", joining({{4, 1}, {1, 8}}, Matmul{})},
    };
}

const Family choices("Choices and constants", choice_cases);
const Family matmuls("Products of two inputs", matmul_cases);
const Family products("Broadcast products", product_cases);
const Family sums("Broadcast sums", sum_cases);
const Family gates("Broadcast gates", gate_cases);
const Family extremes("Minima and maxima", extreme_cases);
const Family transposes("Transposes", transpose_cases);

}  // namespace

TEST_CASE("Arithmetic layers refuse shapes that do not fit") {
    const auto build = [](const Graph& graph) { const Network network(graph, execution()); };
    CHECK_THROWS_WITH(build(joining({{4, 3}, {4}}, Multiply{})), mentions("[4, 3] and [4]"));
    CHECK_THROWS_WITH(build(joining({{4, 3}, {3}, {3}}, Add{})), mentions("only two inputs"));
    CHECK_THROWS_WITH(build({{4, 3}, {Transpose{.axes = {1, 2}}}}), mentions("not a permutation"));
    CHECK_THROWS_WITH(build(joining({{4, 3}, {4, 3}}, Matmul{})), mentions("[4, 3] and [4, 3]"));
    CHECK_THROWS_WITH(build({{4, 3}, {Narrow{.axis = 1, .start = 2, .count = 2}}}), mentions("ends before"));
    CHECK_THROWS_WITH(build({{4, 3}, {Transpose{}}}), mentions("axes"));
}

}  // namespace lamina::test
