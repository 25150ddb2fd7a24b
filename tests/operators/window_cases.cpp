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
        add("global pool of a sequence", {301, 3}, GlobalPool{.method = method});
    }
    return cases;
}

const Family linear("Products and convolutions", linear_cases);
const Family pooling("Poolings", pooling_cases);

}  // namespace
}  // namespace lamina::test
