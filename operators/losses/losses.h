#pragma once

// The built-in losses, with PyTorch's defaults and arithmetic. The error e is the output minus the target.

#include <lamina/framework/core/numbers.h>
#include <lamina/framework/objective/objective.h>

namespace lamina {

/// Takes the network's output as logits along its last axis, and class numbers as targets.
struct CrossEntropy {
    Numbers class_weights{};  ///< One for each class, or none.
    double label_smoothing = 0;
    Reduction reduction = Reduction::Mean;
    bool ignore_padding = false;  ///< Leaves out the terms whose label is `padding_id`.

    static constexpr auto type = "cross_entropy";
    void fields(Fields& fields);
    void build(Loss& loss) const;
};

/// Takes each element of the output as a logit, and probabilities as targets.
struct BinaryCrossEntropy {
    Reduction reduction = Reduction::Mean;

    static constexpr auto type = "binary_cross_entropy";
    void fields(Fields& fields);
    void build(Loss& loss) const;
};

struct MeanSquaredError {
    Reduction reduction = Reduction::Mean;

    static constexpr auto type = "mse";
    void fields(Fields& fields);
    void build(Loss& loss) const;
};

struct MeanAbsoluteError {
    Reduction reduction = Reduction::Mean;

    static constexpr auto type = "mae";
    void fields(Fields& fields);
    void build(Loss& loss) const;
};

/// e^2 / 2 up to an error of `delta`, and linear beyond it.
struct Huber {
    double delta = 1;
    Reduction reduction = Reduction::Mean;

    static constexpr auto type = "huber";
    void fields(Fields& fields);
    void build(Loss& loss) const;
};

/// |e|^p
struct Minkowski {
    double p = 1.5;
    Reduction reduction = Reduction::Mean;

    static constexpr auto type = "minkowski";
    void fields(Fields& fields);
    void build(Loss& loss) const;
};

void register_builtin_losses();

}  // namespace lamina
