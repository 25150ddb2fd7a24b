#include <lamina/framework/core/fail.h>
#include <lamina/framework/network/input_checks.h>
#include <lamina/framework/objective/loss.h>
#include <lamina/framework/tensor/find_value.h>

#include <cmath>

namespace lamina {
namespace {

size_t position_of(const std::string& output, const Network& network) {
    const Names outputs = network.graph().outputs();
    if (output.empty() && outputs.size() == 1) return 0;
    if (output.empty())
        fail("one loss needs a network with one output, not {}; give each loss under the name of its output ({})",
             outputs.size(), join(outputs));
    const auto found = std::ranges::find(outputs, output);
    if (found == outputs.end()) fail("loss: {}", unknown_name_message("output", output, outputs));
    return static_cast<size_t>(found - outputs.begin());
}

}  // namespace

Loss::Loss(const OutputLoss& definition, const Network& network)
    : name_(definition.loss.type()),
      output_(position_of(definition.output, network)),
      output_name_(network.graph().outputs()[output_]),
      weight_(definition.weight),
      prediction_shape_(network.output_shape(output_)),
      layer_(name_, {}) {
    within(fmt::format("loss '{}'{}", name_, definition.output.empty() ? "" : " of '" + output_name_ + "'"), [&] {
        definition.loss.build(*this);
        if (layer_.operators().empty()) fail("hosts no operator");
    });
}

void Loss::host(std::unique_ptr<Operator> op, Target target, Reduction reduction) {
    target_ = target;
    reduction_ = reduction;
    layer_ = Layer(name_, {prediction_shape_, target_shape()});
    layer_.host(std::move(op));

    const std::vector<TensorSpec> outputs = layer_.operators().front()->output_specs();
    if (classifies() && outputs.size() <= hits) fail("an operator for classes must also output its hits");
    term_count_ = outputs[terms].shape.size();
    weighs_terms_ = classifies() && outputs.size() > term_weights;
}

bool Loss::ignores_padding() const {
    const std::optional<IntegerRange> labels = layer_.operators().front()->integers(1);
    return labels && labels->least == padding_id;
}

Shape Loss::target_shape() const { return classifies() ? prediction_shape_.without_last() : prediction_shape_; }

void Loss::check(const TensorView& targets, Index samples) const {
    require_channels_last(targets);
    if (targets.empty() || !targets.data) fail("there are no targets, and the {} loss needs them", name_);
    if (targets.shape.rank() == 0 || targets.shape[0] != samples ||
        !fits(targets.shape.without_first(), target_shape()))
        fail("the targets are shaped {}, but the {} loss needs {}{}", to_string(targets.shape), name_,
             to_string(target_shape().batched(samples)), classifies() ? ": class numbers, not one-hot rows" : "");
    if (targets.device == Device::Cpu) check_values(targets);
}

void Loss::check_values(const TensorView& targets) const {
    if (!classifies()) {
        within("the targets", [&] { require_finite(targets); });
        if (target_ == Target::Values) return;
        if (const auto found = find_value(targets, [](double value) { return value < 0 || value > 1; }))
            fail("sample {} has the target {}, but the {} loss needs targets from 0 to 1", found->sample, found->value,
                 name_);
        return;
    }

    const auto classes = static_cast<double>(prediction_shape_.back());
    const double least = ignores_padding() ? padding_id : 0;
    const auto is_no_class = [&](double label) {
        return label < least || label >= classes || label != std::floor(label);
    };
    if (const auto found = find_value(targets, is_no_class))
        fail(
            "sample {} has the label {}, out of range: the network has {} outputs, so labels are whole numbers from 0 "
            "to {}{}",
            found->sample, found->value, classes, classes - 1,
            found->value == padding_id ? R"(; if it marks padding, give the loss "ignore_padding": true)" : "");
}

Tensor Loss::random_targets(Index samples, std::uint64_t seed) const {
    const Shape shape = target_shape().batched(samples);
    if (!classifies()) return Tensor::random(shape, seed, target_ == Target::Values ? -1 : 0, 1);
    return Tensor::random(shape, seed, 0, static_cast<double>(prediction_shape_.back()), DataType::I64);
}

}  // namespace lamina
