#pragma once

#include <lamina/framework/network/layer.h>
#include <lamina/operators/pooling/pool_method.h>

#include <string>

namespace lamina {

struct Conv2d {
    Index filters = 0;
    Axes kernel{};
    Axes stride = 1;
    Padding padding{};
    Axes dilation = 1;
    Index groups = 1;  ///< As many as the input's channels makes it depthwise.
    bool bias = true;
    std::string activation{};

    static constexpr auto type = "conv2d";
    void fields(Fields& fields);
    void build(Layer& layer) const;
};

struct Pool2d {
    PoolMethod method = PoolMethod::Max;
    Axes window = 2;
    Axes stride{};  ///< By default, the window.
    Padding padding{};
    bool ceil_mode = false;
    bool count_padding = true;
    std::string activation{};

    static constexpr auto type = "pool2d";
    void fields(Fields& fields);
    void build(Layer& layer) const;
};

/// Pools over every axis but the last.
struct GlobalPool {
    PoolMethod method = PoolMethod::Average;
    std::string activation{};

    static constexpr auto type = "global_pool";
    void fields(Fields& fields);
    void build(Layer& layer) const;
};

void register_window_layers();

}  // namespace lamina
