#pragma once

#include <lamina/framework/network/network.h>

#include <memory>
#include <optional>

namespace lamina {

/// A loss fitted to a network's output. It hosts an operator that reads the prediction and the target and outputs
/// terms, whose mean is the loss. For classes, the operator's second output is 1 where the prediction is right.
class Loss {
public:
    enum class Target : std::uint8_t {
        Classes,  ///< An integer for each row of the output, whose last axis scores the classes.
        Values,   ///< Shaped like the output.
    };

    Loss(const LossDefinition& definition, const Network& network);

    /// For a definition's `build`.
    void host(std::unique_ptr<Operator> op, Target target);

    [[nodiscard]] const Layer& layer() const { return layer_; }
    [[nodiscard]] bool classifies() const { return target_ == Target::Classes; }

    /// Of one sample.
    [[nodiscard]] Shape target_shape() const;
    [[nodiscard]] Element target_type() const { return classifies() ? Element::Int32 : Element::Wide; }

    /// Throws unless `targets` suit `samples` samples: on the host, that includes each label and value.
    void check(const TensorView& targets, Index samples) const;

private:
    std::string name_;
    Shape prediction_shape_;
    Target target_ = Target::Values;
    Layer layer_;
};

}  // namespace lamina
