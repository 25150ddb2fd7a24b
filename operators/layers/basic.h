#pragma once

#include <lamina/framework/network/layer.h>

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

void register_basic_layers();

}  // namespace lamina
