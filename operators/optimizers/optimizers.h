#pragma once

// The built-in optimizers, with PyTorch's names, defaults and arithmetic.

#include <lamina/framework/core/definition.h>

#include <array>

namespace lamina {

struct Sgd {
    double learning_rate = 1e-3;
    double momentum = 0;
    double dampening = 0;
    double weight_decay = 0;
    bool nesterov = false;

    static constexpr auto type = "sgd";
    void fields(Fields& fields);
    void build(Update& update) const;
};

struct Adam {
    double learning_rate = 1e-3;
    std::array<double, 2> betas{0.9, 0.999};
    double eps = 1e-8;
    double weight_decay = 0;  ///< Added to the gradient.
    bool amsgrad = false;

    static constexpr auto type = "adam";
    void fields(Fields& fields);
    void build(Update& update) const;
};

struct AdamW {
    double learning_rate = 1e-3;
    std::array<double, 2> betas{0.9, 0.999};
    double eps = 1e-8;
    double weight_decay = 1e-2;  ///< Applied to the weights directly.
    bool amsgrad = false;

    static constexpr auto type = "adamw";
    void fields(Fields& fields);
    void build(Update& update) const;
};

struct Adagrad {
    double learning_rate = 1e-2;
    double lr_decay = 0;
    double weight_decay = 0;
    double initial_accumulator_value = 0;
    double eps = 1e-10;

    static constexpr auto type = "adagrad";
    void fields(Fields& fields);
    void build(Update& update) const;
};

struct Adadelta {
    double learning_rate = 1;
    double rho = 0.9;
    double eps = 1e-6;
    double weight_decay = 0;

    static constexpr auto type = "adadelta";
    void fields(Fields& fields);
    void build(Update& update) const;
};

struct RmsProp {
    double learning_rate = 1e-2;
    double alpha = 0.99;
    double eps = 1e-8;
    double weight_decay = 0;
    double momentum = 0;
    bool centered = false;  ///< Whether to divide by the gradient's deviation instead of its root mean square.

    static constexpr auto type = "rmsprop";
    void fields(Fields& fields);
    void build(Update& update) const;
};

void register_builtin_optimizers();

}  // namespace lamina
