#include <lamina/operators/layers/normalizing.h>

#include "operators/harness.h"

namespace lamina::test {
namespace {

constexpr auto bilinear = ResizeMethod::Bilinear;

std::vector<Case> resizing_cases() {
    return {
        {"nearest, doubled", {{5, 3, 16}, {Resize{.scale = 2}}}},
        {"nearest, up and down", {{5, 13, 3}, {Resize{.size = {33, 4}}}}},
        {"nearest, aligned", {{7, 4, 6}, {Resize{.size = {3, 9}, .align_corners = true}}}},
        {"bilinear, doubled", {{5, 3, 16}, {Resize{.scale = 2, .method = bilinear}}}},
        {"bilinear, up and down", {{3, 17, 5}, {Resize{.size = {19, 6}, .method = bilinear}}}},
        {"bilinear, aligned", {{1, 6, 4}, {Resize{.size = {3, 11}, .method = bilinear, .align_corners = true}}}},
        {"bilinear, several images for a thread", {{75, 59, 15}, {Resize{.size = {80, 61}, .method = bilinear}}}, 4},
    };
}

std::vector<Case> tiling_cases() {
    return {
        {"reshape", {{4, 3, 5}, {Reshape{.shape = {2, -1, 3}}, Activation{"tanh"}}}},
        {"slice", {{5, 3, 8}, {Slice{.index = 3}}}},
        {"slice of a vector, from the end", {{7}, {Slice{.index = -1}}}},
        {"narrow to half the channels", {{5, 3, 16}, {Narrow{.axis = 2, .start = 8, .count = 8}}}},
        {"narrow in steps", {{3, 9, 5}, {Narrow{.axis = 1, .start = 1, .count = 3, .step = 3}}}},
        {"padded tiles", {{7, 10, 3}, {ShapeToBatch{.tile = {3, 4}}}}},
        {"overlapping tiles with gaps", {{9, 8, 8}, {ShapeToBatch{.tile = {4, 2}, .stride = {1, 3}}}}},
        {"overlapping tiles, joined",
         {{3, 2, 5}, {BatchToShape{.size = {6, 3}, .stride = {2, 1}, .overhang = Overhang::Pad}}},
         12},
        {"tiles of several images for a thread", {{55, 57, 15}, {ShapeToBatch{.tile = {10, 19}}}}, 6},
        {"a layer on tiles",
         {{6, 5, 2}, {ShapeToBatch{.tile = 3}, GroupNorm{.groups = 1}, BatchToShape{.size = {6, 5}}}}},
    };
}

std::vector<Case> group_norm_cases() {
    return {
        {"group norm of a vector", {{12}, {GroupNorm{.groups = 2, .epsilon = 1e-2}}}, 5},
        {"group norm of odd groups, many rows", {{23, 13, 15}, {GroupNorm{.groups = 3, .activation = "silu"}}}},
        {"group norm of each channel", {{3, 2, 5, 8}, {GroupNorm{.groups = 8}}}, 1},
        {"group norm of many channels", {{211, 280}, {GroupNorm{.groups = 4}}}, 2},
        {"group norm of whole packs too wide for a block", {{2, 2056}, {GroupNorm{.groups = 8}}}, 1},
        {"group norm without parameters", {{7, 6}, {GroupNorm{.groups = 2, .affine = false}}}},
        {"group norm of a group too wide for a block", {{131, 259}, {GroupNorm{.groups = 1}}}, 2},
        {"group norm in a cluster, of data that need no delta",
         {{421, 64}, {GroupNorm{.groups = 4}}},
         2,
         {},
         false,
         false},
    };
}

const Family resizing("Resizings", resizing_cases);
const Family tiling("Tilings and slices", tiling_cases);
const Family group_norm("Group norms", group_norm_cases);

}  // namespace
}  // namespace lamina::test
