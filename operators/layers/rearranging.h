#pragma once

#include <lamina/framework/network/layer.h>

#include <string>

namespace lamina {

struct Flatten {
    std::string activation{};

    static constexpr auto type = "flatten";
    static void fields(Fields& /*fields*/) {}
    static void build(Layer& layer);
};

/// Joins along the last axis.
struct Concat {
    std::string activation{};

    static constexpr auto type = "concat";
    static void fields(Fields& /*fields*/) {}
    static void build(Layer& layer);
};

void register_rearranging_layers();

}  // namespace lamina
