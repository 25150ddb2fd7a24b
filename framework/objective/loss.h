#pragma once

#include <lamina/framework/network/network.h>
#include <lamina/framework/objective/objective.h>

#include <memory>
#include <optional>

namespace lamina {

/// A loss fitted to one of a network's outputs. It hosts an operator that reads the prediction and the target and
/// outputs terms, whose mean or sum is the loss.
///
/// For classes, the operator's second output is 1 where the prediction is right. If it has a third, that holds a weight
/// for each term, and the mean divides by their sum instead of their number.
class Loss {
public:
    enum class Target : std::uint8_t {
        Classes,        ///< An integer for each row of the output, whose last axis scores the classes.
        Values,         ///< Shaped like the output.
        Probabilities,  ///< The same, from 0 to 1; the output holds logits.
    };

    // Positions among the operator's outputs.
    static constexpr size_t terms = 0, hits = 1, term_weights = 2;

    Loss(const OutputLoss& definition, const Network& network);

    /// For a definition's `build`.
    void host(std::unique_ptr<Operator> op, Target target, Reduction reduction = Reduction::Mean);

    [[nodiscard]] const Layer& layer() const { return layer_; }
    [[nodiscard]] Target target() const { return target_; }
    [[nodiscard]] Reduction reduction() const { return reduction_; }
    [[nodiscard]] double weight() const { return weight_; }
    [[nodiscard]] bool classifies() const { return target_ == Target::Classes; }
    [[nodiscard]] bool has_accuracy() const { return target_ != Target::Values; }
    [[nodiscard]] bool weighs_terms() const { return weighs_terms_; }
    /// Whether the deltas have to wait for the sum of the whole batch's weights.
    [[nodiscard]] bool divides_by_weights() const { return weighs_terms_ && reduction_ == Reduction::Mean; }

    /// Whether a label may be `padding_id`. The accuracy then weighs each term as the mean does.
    [[nodiscard]] bool ignores_padding() const;

    /// The position among the network's outputs, and the name.
    [[nodiscard]] size_t output() const { return output_; }
    [[nodiscard]] const std::string& output_name() const { return output_name_; }

    // Of one sample.
    [[nodiscard]] Shape target_shape() const;
    [[nodiscard]] Index term_count() const { return term_count_; }
    [[nodiscard]] Element target_type() const { return classifies() ? Element::Int32 : Element::Wide; }

    /// What each term counts for in its sample's loss.
    [[nodiscard]] double share_of_sample() const {
        return reduction_ == Reduction::Mean ? 1 / static_cast<double>(term_count_) : 1;
    }

    /// Throws unless `targets` suit `samples` samples: on the host, that includes each label and value.
    void check(const TensorView& targets, Index samples) const;

    /// Valid targets, on the host.
    [[nodiscard]] Tensor random_targets(Index samples, std::uint64_t seed) const;

private:
    void check_values(const TensorView& targets) const;

    std::string name_;
    size_t output_;
    std::string output_name_;
    double weight_;
    Shape prediction_shape_;
    Target target_ = Target::Values;
    Reduction reduction_ = Reduction::Mean;
    Index term_count_ = 0;
    bool weighs_terms_ = false;
    Layer layer_;
};

}  // namespace lamina
