#pragma once

#include <lamina/framework/network/layer.h>

#include <string>

namespace lamina {

struct Add {
    std::string activation{};

    static constexpr auto type = "add";
    static void fields(Fields& /*fields*/) {}
    static void build(Layer& layer);
};

void register_arithmetic_layers();

}  // namespace lamina
