#include "operators/harness.h"

namespace lamina::test {
namespace {

constexpr auto average = PoolMethod::Average;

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
        add("pool of wide pixels", {3, 5, 260}, Pool2d{.method = method, .window = 2, .stride = 1});
        add("tiled pool of wide pixels", {4, 5, 261}, Pool2d{.method = method, .window = 2, .ceil_mode = true});
        add("global pool of a sequence", {301, 3}, GlobalPool{.method = method});
    }
    return cases;
}

std::vector<Case> other_rank_cases() {
    return {
        {"1-D convolution", {{13, 6}, {Conv1d{.filters = 4, .kernel = 3, .stride = 2, .dilation = 2, .groups = 2}}}},
        {"1-D convolution, causal", {{9, 8}, {Conv1d{.filters = 8, .kernel = 4, .padding = Padding::uneven(3, 0)}}}},
        {"3-D convolution",
         {{5, 4, 7, 3}, {Conv3d{.filters = 5, .kernel = {3, 2, 3}, .stride = {2, 1, 2}, .padding = {1, 0, 2}}}}},
        {"3-D convolution, grouped and same",
         {{3, 4, 5, 4}, {Conv3d{.filters = 6, .kernel = 2, .padding = Padding::same(), .groups = 2}}}},
    };
}

std::vector<Case> transposed_cases() {
    return {
        {"transposed convolution",
         {{4, 5, 16}, {ConvTranspose2d{.filters = 8, .kernel = 4, .stride = 2, .padding = 1}}}},
        {"transposed convolution, grouped and padded unevenly",
         {{3, 4, 4},
          {ConvTranspose2d{.filters = 6,
                           .kernel = 3,
                           .stride = {2, 3},
                           .padding = Padding::uneven({0, 2}, 1),
                           .output_padding = {1, 2},
                           .groups = 2}}}},
        {"transposed convolution of one pixel", {{3, 2, 7}, {ConvTranspose2d{.filters = 5, .kernel = 1}}}},
        {"1-D transposed convolution",
         {{7, 3}, {ConvTranspose1d{.filters = 5, .kernel = 2, .stride = 4, .dilation = 2}}}},
        {"3-D transposed convolution",
         {{2, 3, 4, 5}, {ConvTranspose3d{.filters = 3, .kernel = 3, .stride = 2, .padding = 1, .output_padding = 1}}}},
    };
}

std::vector<Case> other_pooling_cases() {
    std::vector<Case> cases;
    for (const PoolMethod method : {PoolMethod::Max, average}) {
        const auto add = [&](const std::string& name, const Shape& shape, const LayerDefinition& layer) {
            cases.push_back({(method == average ? "average " : "max ") + name, {shape, {layer}}});
        };
        add("1-D pool", {12, 5},
            Pool1d{.method = method, .window = 3, .stride = 2, .padding = 1, .nan = PoolNan::Ignore});
        add("3-D pool", {5, 6, 7, 8}, Pool3d{.method = method, .window = {3, 2, 3}, .stride = 2, .padding = {1, 0, 1}});
        add("1-D adaptive pool with large windows", {901, 3}, AdaptivePool1d{.method = method, .size = 3});
        add("adaptive pool", {10, 7, 24}, AdaptivePool2d{.method = method, .size = {4, 3}});
        add("3-D adaptive pool that also enlarges", {5, 2, 6, 3}, AdaptivePool3d{.method = method, .size = {3, 5, 2}});
        add("adaptive pool, several samples for a thread", {75, 59, 15}, AdaptivePool2d{.method = method, .size = 7});
        cases.back().batch_size = 4;
    }
    return cases;
}

/// A max pooling whose values, mixed by a dense layer, are put back at its winners.
Graph there_and_back(const Shape& shape, const LayerDefinition& pool, const LayerDefinition& unpool) {
    Graph graph;
    const std::string pooled = graph.add(pool, graph.input("x", shape));
    graph.add(unpool, {graph.add(Dense{.units = shape.back()}), pooled + ":winners"});
    return graph;
}

// No maxima overlap here: a value that a later one overwrites still gets a delta, which finite differences would deny.
std::vector<Case> max_unpooling_cases() {
    return {
        {"max unpool", there_and_back({6, 8, 16}, Pool2d{}, Unpool2d{})},
        {"max unpool of a large window",
         there_and_back({35, 19, 3}, Pool2d{.window = 17}, Unpool2d{.window = 17, .size = {35, 19}})},
        {"1-D max unpool",
         there_and_back({10, 5}, Pool1d{.window = 3, .padding = 1}, Unpool1d{.window = 3, .padding = 1})},
        {"3-D max unpool",
         there_and_back({3, 4, 5, 6}, Pool3d{.ceil_mode = true}, Unpool3d{.ceil_mode = true, .size = {3, 4, 5}})},
    };
}

std::vector<Case> average_unpooling_cases() {
    return {
        {"average unpool",
         {{4, 5, 8}, {Unpool2d{.method = average, .window = 3, .stride = 2, .padding = 1, .size = {8, 9}}}}},
        {"1-D average unpool with gaps", {{5, 3}, {Unpool1d{.method = average, .stride = 3}}}},
        {"3-D average unpool",
         {{2, 3, 4, 5}, {Unpool3d{.method = average, .window = 3, .stride = 2, .padding = 1, .count_padding = false}}}},
    };
}

const Family other_ranks("Convolutions of sequences and volumes", other_rank_cases);
const Family transposed("Transposed convolutions", transposed_cases);
const Family other_poolings("Poolings of other ranks and adaptive ones", other_pooling_cases);
const Family max_unpoolings("Reverse max poolings", max_unpooling_cases);
const Family average_unpoolings("Reverse average poolings", average_unpooling_cases);
const Family linear("Products and convolutions", linear_cases);
const Family pooling("Poolings", pooling_cases);

}  // namespace
}  // namespace lamina::test
