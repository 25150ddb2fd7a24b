#pragma once

#include <lamina/framework/network/layer.h>

#include <string>

namespace lamina {

// Samples of two inputs are broadcast to one shape, as in PyTorch: [h, w, c] goes with [c], or with [h, w, 1].

/// Also of more than two inputs, if they have one shape.
struct Add {
    std::string activation{};

    static constexpr auto type = "add";
    static void fields(Fields& /*fields*/) {}
    static void build(Layer& layer);
};

struct Multiply {
    std::string activation{};

    static constexpr auto type = "multiply";
    static void fields(Fields& /*fields*/) {}
    static void build(Layer& layer);
};

/// On a tie, each input gets half the gradient.
struct Minimum {
    std::string activation{};

    static constexpr auto type = "minimum";
    static void fields(Fields& /*fields*/) {}
    static void build(Layer& layer);
};

struct Maximum {
    std::string activation{};

    static constexpr auto type = "maximum";
    static void fields(Fields& /*fields*/) {}
    static void build(Layer& layer);
};

/// Of three inputs: the second where the first is positive, and elsewhere the third.
struct Where {
    std::string activation{};

    static constexpr auto type = "where";
    static void fields(Fields& /*fields*/) {}
    static void build(Layer& layer);
};

/// Multiplies samples shaped [..., rows, depth] and [..., depth, columns].
struct Matmul {
    std::string activation{};

    static constexpr auto type = "matmul";
    static void fields(Fields& /*fields*/) {}
    static void build(Layer& layer);
};

/// Axis i of a sample's result is its axis `axes[i]`.
struct Transpose {
    Axes axes{};
    std::string activation{};

    static constexpr auto type = "transpose";
    void fields(Fields& fields) { fields.required("axes", axes, non_negative); }
    void build(Layer& layer) const;
};

void register_arithmetic_layers();

}  // namespace lamina
