#pragma once

// The built-in layers. Each is a struct of settings with the keys and defaults of its JSON form.

#include <lamina/framework/network/layer.h>
#include <lamina/operators/pooling/pool_method.h>

#include <string>

namespace lamina {

/// Acts on the last axis.
struct Dense {
    Index units = 0;
    bool bias = true;
    std::string activation{};

    static constexpr auto type = "dense";
    void fields(Fields& fields);
    void build(Layer& layer) const;
};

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

struct BatchNorm {
    double epsilon = 1e-5;
    double momentum = 0.1;  ///< The weight of each new batch in the running statistics.
    std::string activation{};

    static constexpr auto type = "batch_norm";
    void fields(Fields& fields);
    void build(Layer& layer) const;
};

struct Activation {
    std::string function{};
    std::string activation{};

    static constexpr auto type = "activation";
    void fields(Fields& fields);
    void build(Layer& layer) const;
};

struct Dropout {
    double rate = 0.5;
    std::string activation{};

    static constexpr auto type = "dropout";
    void fields(Fields& fields);
    void build(Layer& layer) const;
};

struct Flatten {
    std::string activation{};

    static constexpr auto type = "flatten";
    static void fields(Fields& /*fields*/) {}
    static void build(Layer& layer);
};

struct Add {
    std::string activation{};

    static constexpr auto type = "add";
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

}  // namespace lamina
