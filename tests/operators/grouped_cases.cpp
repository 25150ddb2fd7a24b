// Convolutions in small groups, with all kinds of channels, windows and neighbours. On the GPU these get small tiles;
// tests/cuda/grouped.cpp has the large ones.

#include "operators/harness.h"

namespace lamina::test {
namespace {

Conv2d grouped(Index filters, Index groups, Index kernel, Index stride = 1) {
    return {.filters = filters, .kernel = kernel, .stride = stride, .padding = kernel / 2, .groups = groups};
}

std::vector<Case> depthwise_image_cases() {
    const BatchNorm norm{.activation = "silu"};
    Conv2d unbiased = grouped(72, 72, 3);
    unbiased.bias = false;
    return {
        {"depthwise between batch norms", {{13, 11, 72}, {norm, unbiased, norm}}, 7},
        {"depthwise of many tiles", {{40, 37, 64}, {grouped(64, 64, 3, 2)}}, 40},
        {"depthwise 7x7 of odd channels", {{9, 14, 67}, {grouped(67, 67, 7)}}},
    };
}

std::vector<Case> depthwise_window_cases() {
    return {
        {"depthwise of a wide window", {{15, 14, 6}, {grouped(6, 6, 13)}}},
        {"depthwise with a dilation",
         {{14, 17, 12}, {Conv2d{.filters = 12, .kernel = 3, .padding = 4, .dilation = {3, 4}, .groups = 12}}}},
        {"depthwise with gaps between windows",
         {{14, 17, 4}, {Conv2d{.filters = 4, .kernel = 2, .stride = {3, 2}, .dilation = {1, 2}, .groups = 4}}}},
    };
}

std::vector<Case> depthwise_rank_cases() {
    return {
        {"depthwise of a long sequence",
         {{75, 40}, {Conv1d{.filters = 40, .kernel = 31, .padding = 15, .groups = 40}}}},
        {"depthwise of a volume",
         {{5, 6, 7, 8}, {Conv3d{.filters = 8, .kernel = 3, .stride = {2, 1, 1}, .padding = 1, .groups = 8}}}},
        {"depthwise upsampling, too steep for a tile",
         {{3, 4, 4}, {ConvTranspose2d{.filters = 4, .kernel = 16, .stride = 8, .padding = 4, .groups = 4}}}},
    };
}

std::vector<Case> small_group_cases() {
    return {
        {"two filters to each of many channels", {{8, 9, 44}, {grouped(88, 44, 3)}}},
        {"groups of two", {{6, 7, 20}, {grouped(20, 10, 3, 2)}}},
        {"groups of four in several blocks", {{9, 10, 136}, {grouped(136, 34, 3)}}, 24},
    };
}

std::vector<Case> larger_group_cases() {
    return {
        {"groups of eight, strided", {{7, 7, 88}, {grouped(88, 11, 3, 2)}}},
        {"groups of six to twelve", {{6, 5, 42}, {grouped(84, 7, 3)}}},
        {"groups of twenty-four", {{5, 6, 72}, {grouped(72, 3, 3)}}},
    };
}

const Family depthwise_images("Depthwise convolutions of images", depthwise_image_cases);
const Family depthwise_windows("Depthwise convolutions with unusual windows", depthwise_window_cases);
const Family depthwise_ranks("Depthwise convolutions of other kinds", depthwise_rank_cases);
const Family small_groups("Convolutions in groups of up to four", small_group_cases);
const Family larger_groups("Convolutions in larger groups", larger_group_cases);

}  // namespace
}  // namespace lamina::test
