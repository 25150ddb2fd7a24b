#include <lamina/framework/core/fail.h>
#include <lamina/framework/tensor/find_value.h>
#include <lamina/framework/training/dataset.h>
#include <lamina/framework/training/loss.h>

#include <cmath>

namespace lamina {

Loss::Loss(const LossDefinition& definition, const Network& network)
    : name_(definition.type()), prediction_shape_(network.output_shape()), layer_(name_, {}) {
    within("loss '" + name_ + "'", [&] {
        if (network.output_count() != 1) fail("needs a network with one output, not {}", network.output_count());
        definition.build(*this);
        if (layer_.operators().empty()) fail("hosts no operator");
    });
}

void Loss::host(std::unique_ptr<Operator> op, Target target) {
    target_ = target;
    layer_ = Layer(name_, {prediction_shape_, target_shape()});
    layer_.host(std::move(op));
}

Shape Loss::target_shape() const { return classifies() ? prediction_shape_.without_last() : prediction_shape_; }

void Loss::check(const TensorView& targets, Index samples) const {
    if (targets.empty() || !targets.data) fail("there are no targets, and the {} loss needs them", name_);
    if (targets.shape.rank() == 0 || targets.shape[0] != samples ||
        !fits(targets.shape.without_first(), target_shape()))
        fail("the targets are shaped {}, but the {} loss needs {}{}", to_string(targets.shape), name_,
             to_string(target_shape().batched(samples)), classifies() ? ": class numbers, not one-hot rows" : "");
    if (targets.device != Device::Cpu) return;

    if (!classifies()) {
        within("the targets", [&] { require_finite(targets); });
        return;
    }

    const auto classes = static_cast<double>(prediction_shape_.back());
    const auto is_no_class = [&](double label) { return label < 0 || label >= classes || label != std::floor(label); };
    if (const auto found = find_value(targets, is_no_class))
        fail(
            "sample {} has the label {}, out of range: the network has {} outputs, so labels are whole numbers from 0 "
            "to {}",
            found->sample, found->value, classes, classes - 1);
}

}  // namespace lamina
