#pragma once

#include <lamina/framework/network/layer.h>

#include <string>

namespace lamina {

/// Normalises each sample by itself, within groups of neighbouring channels.
struct GroupNorm {
    Index groups = 0;
    double epsilon = 1e-5;
    bool affine = true;  ///< Whether it learns a weight and a bias for each channel.
    std::string activation{};

    static constexpr auto type = "group_norm";
    void fields(Fields& fields);
    void build(Layer& layer) const;
};

void register_normalizing_layers();

}  // namespace lamina
