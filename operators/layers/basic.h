#pragma once

#include <lamina/framework/core/numbers.h>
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

struct LeakyRelu {
    double slope = 0.01;
    std::string activation{};

    static constexpr auto type = "leaky_relu";
    void fields(Fields& fields);
    void build(Layer& layer) const;
};

/// A leaky ReLU that learns its slopes.
struct PRelu {
    enum class Slopes : std::uint8_t { Single, Channel, Element };

    Slopes slopes = Slopes::Single;
    double initial = 0.25;
    std::string activation{};

    static constexpr auto type = "prelu";
    void fields(Fields& fields);
    void build(Layer& layer) const;
};

/// For each element of a sample, learns one slope above a fixed threshold and another below it.
struct Threshold {
    std::string activation{};

    static constexpr auto type = "threshold";
    static void fields(Fields& /*fields*/) {}
    static void build(Layer& layer);
};

/// (x - offset) / scale.
struct Scaling {
    Numbers offset = 0;
    Numbers scale = 1;
    std::string activation{};

    static constexpr auto type = "scaling";
    void fields(Fields& fields);
    void build(Layer& layer) const;
};

/// x * scale + offset.
struct Unscaling {
    Numbers offset = 0;
    Numbers scale = 1;
    std::string activation{};

    static constexpr auto type = "unscaling";
    void fields(Fields& fields);
    void build(Layer& layer) const;
};

/// Clamps to [lower, upper].
struct Bounding {
    Numbers lower = std::numeric_limits<float>::lowest();
    Numbers upper = std::numeric_limits<float>::max();
    std::string activation{};

    static constexpr auto type = "bounding";
    void fields(Fields& fields);
    void build(Layer& layer) const;
};

/// Multiplies each channel by a learned value.
struct Scale {
    double initial = 1;
    std::string activation{};

    static constexpr auto type = "scale";
    void fields(Fields& fields);
    void build(Layer& layer) const;
};

/// Adds a learned value to each channel.
struct Bias {
    std::string activation{};

    static constexpr auto type = "bias";
    static void fields(Fields& /*fields*/) {}
    static void build(Layer& layer);
};

/// Gives every sample of its input the same learned tensor, such as a class token.
struct Constant {
    Axes shape{};
    std::string activation{};

    static constexpr auto type = "constant";
    void fields(Fields& fields);
    void build(Layer& layer) const;
};

/// Along the last axis. Stays finite where softmax would round to 0.
struct LogSoftmax {
    std::string activation{};

    static constexpr auto type = "log_softmax";
    static void fields(Fields& /*fields*/) {}
    static void build(Layer& layer);
};

void register_basic_layers();

}  // namespace lamina
