#include <lamina/framework/core/fail.h>
#include <lamina/framework/network/input_checks.h>
#include <lamina/framework/tensor/find_value.h>

#include <algorithm>
#include <cmath>

namespace lamina {
namespace {

Shape squeezed(const Shape& shape) {
    std::array<Index, Shape::max_rank> extents{};
    const auto* end = std::ranges::remove_copy(shape, extents.begin(), 1).out;
    return Shape(std::span<const Index>(extents.data(), end));
}

}  // namespace

void require_channels_last(const TensorView& tensor) {
    if (tensor.layout != Layout::ChannelsLast && tensor.shape.rank() > 2)
        fail("the tensor shaped {} is channels-first, and networks take channels last; convert it with to_layout",
             to_string(tensor.shape));
}

bool fits(const Shape& given, const Shape& wanted) {
    if (given == wanted) return true;
    const Shape a = squeezed(given);
    const Shape b = squeezed(wanted);
    return a == b || (a.size() == b.size() && (a.rank() == 1 || b.rank() == 1));
}

Index count_by_shapes(std::span<const TensorView> inputs, const Network& network) {
    const std::vector<Graph::Input>& wanted = network.graph().inputs();
    if (inputs.size() != wanted.size())
        fail("the network has {} input(s), but is given {}", wanted.size(), inputs.size());

    for (size_t i = 0; i < inputs.size(); ++i) {
        const Shape& shape = inputs[i].shape;
        require_channels_last(inputs[i]);
        if (shape.rank() == 0 || !fits(shape.without_first(), wanted[i].shape))
            fail("input '{}' takes samples shaped {}, channels last, but is given {}: samples shaped {}",
                 wanted[i].name, to_string(wanted[i].shape), to_string(shape), to_string(shape.without_first()));
        if (shape[0] != inputs[0].shape[0])
            fail("input '{}' has {} samples, but input '{}' has {}", wanted[i].name, shape[0], wanted[0].name,
                 inputs[0].shape[0]);
    }
    const Index count = inputs[0].shape[0];
    if (count == 0) fail("there are no samples");
    if (count > max_elements) fail("there are {} samples, over the limit of {}", count, max_elements);
    return count;
}

Index count_samples(std::span<const TensorView> inputs, const Network& network) {
    const Index count = count_by_shapes(inputs, network);
    for (size_t i = 0; i < inputs.size(); ++i)
        if (!inputs[i].data) fail("input '{}' has a null pointer for its data", network.graph().inputs()[i].name);
    return count;
}

void check_integers(const TensorView& samples, const Network& network, size_t input) {
    const std::optional<IntegerRange>& range = network.integers(input);
    if (!range || samples.device != Device::Cpu || !samples.data) return;
    const auto least = static_cast<double>(range->least);
    const auto most = static_cast<double>(range->most);
    const auto is_wrong = [&](double value) { return value < least || value > most || value != std::floor(value); };
    if (const auto found = find_value(samples, is_wrong))
        fail("input '{}': sample {} holds {}, but the network takes {} from 0 to {}{}",
             network.graph().inputs()[input].name, found->sample, found->value,
             least < 0 ? "token ids" : "whole numbers", range->most, least < 0 ? ", or -1 for padding" : "");
}

void require_finite(const TensorView& samples) {
    if (!is_floating(samples.type)) return;
    const auto unusable = [](double value) { return !(std::abs(value) <= std::numeric_limits<float>::max()); };
    if (const auto found = find_value(samples, unusable))
        fail("sample {} holds {}, which is not a finite fp32 number; remove or replace it", found->sample,
             found->value);
}

}  // namespace lamina
