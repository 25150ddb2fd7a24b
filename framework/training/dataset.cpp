#include <lamina/framework/core/fail.h>
#include <lamina/framework/device/picture_map.h>
#include <lamina/framework/tensor/find_value.h>
#include <lamina/framework/training/criterion.h>
#include <lamina/framework/training/dataset.h>

#include <cmath>

namespace lamina {
namespace {

Shape squeezed(const Shape& shape) {
    std::array<Index, Shape::max_rank> extents{};
    const auto* end = std::ranges::remove_copy(shape, extents.begin(), 1).out;
    return Shape(std::span<const Index>(extents.data(), end));
}

/// As `count_samples`, which also needs the tensors to have data.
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

void check_input(const Dataset::Input& input, const Shape& sample) {
    if (input.values.device != Device::Cpu) fail("a Dataset must be in host memory");
    if (!input.values.data && !input.read) fail("it has a null pointer for its data");
    if (!std::isfinite(static_cast<float>(input.scale))) fail("its scale is not a finite number");
    if (!input.read) require_finite(input.values);
    if (!input.pictures) return;
    if (input.values.type != DataType::U8 || sample.rank() != 3 || sample.back() > PictureMap::most_channels)
        fail("pictures must be uint8, and shaped [height, width, channels] with up to {} channels, not {} shaped {}",
             PictureMap::most_channels, to_string(input.values.type), to_string(sample));
    input.pictures->check(sample.back());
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

void PictureTransform::check(Index channels) const {
    constexpr double limit = 1e6;
    for (const Numbers* numbers : {&mean, &deviation})
        if (numbers->size() != 1 && std::ssize(*numbers) != channels)
            fail("'mean' and 'deviation' take one number, or one for each of the {} channel(s), not {}", channels,
                 numbers->size());
    const auto is_usable = [&](Index i) {
        return std::abs(mean.of_channel(i)) <= limit && deviation.of_channel(i) >= 1 / limit;
    };
    for (Index i = 0; i < channels; ++i)
        if (!is_usable(i))
            fail("a mean of {} with a deviation of {} cannot normalise a channel", mean.of_channel(i),
                 deviation.of_channel(i));
    if (std::isnan(crop) || crop < 0 || crop >= 1) fail("'crop' must be at least 0 and below 1, not {}", crop);
}

Dataset::Input Dataset::Input::streamed(const Shape& shape, DataType type, Reader read) {
    return {.values = Tensor({nullptr, shape, type}, nullptr), .read = std::move(read)};
}

void Dataset::Input::read_sample(Index sample, const TensorView& destination) const {
    if (read)
        read(sample, destination);
    else
        copy(values.slice(sample, 1), destination);
}

Dataset::Input Dataset::Input::as_stream() const {
    Input stream = streamed(values.shape, values.type, std::bind_front(&Input::read_sample, *this));
    stream.scale = scale;
    stream.pictures = pictures;
    return stream;
}

Dataset Dataset::sample(Index number) const {
    if (number < 0 || number >= size()) fail("there is no sample {} among {}, numbered from 0", number, size());
    Dataset one;
    for (const Input& input : inputs) {
        const Tensor values = Tensor::uninitialized(input.values.shape.without_first().batched(1), input.values.type);
        input.read_sample(number, values);
        one.inputs.push_back({values, input.scale, input.pictures});
    }
    return one;
}

Index Dataset::size() const {
    return inputs.empty() || inputs[0].values.shape.rank() == 0 ? 0 : inputs[0].values.shape[0];
}

Tensor Dataset::targets_of(const Loss& loss, const Criterion& criterion) const {
    const auto found = std::ranges::find(output_targets, loss.output_name(), &NamedTensor::name);
    if (found != output_targets.end()) return found->tensor;
    return criterion.losses().size() == 1 ? targets : Tensor();
}

void Dataset::check(const Network& network, const Criterion* criterion) const {
    std::vector<TensorView> views;
    views.reserve(inputs.size());
    for (const Input& input : inputs) views.push_back(input.values);
    std::ignore = count_by_shapes(views, network);

    for (size_t i = 0; i < inputs.size(); ++i) {
        const Graph::Input& wanted = network.graph().inputs()[i];
        within("input '" + wanted.name + "'", [&] { check_input(inputs[i], wanted.shape); });
        if (network.integers(i) && (inputs[i].scale != 1 || inputs[i].pictures))
            fail("input '{}' takes whole numbers, which cannot be scaled; give it a scale of 1", wanted.name);
        check_integers(inputs[i].values, network, i);
    }
    if (targets.device != Device::Cpu) fail("the targets: a Dataset must be in host memory");
    for (const auto& [name, values] : output_targets)
        if (values.device != Device::Cpu) fail("the targets of '{}': a Dataset must be in host memory", name);
    if (criterion) check_targets(*criterion);
}

void Dataset::check_targets(const Criterion& criterion) const {
    for (size_t i = 0; i < criterion.losses().size(); ++i)
        criterion.check(i, targets_of(criterion.losses()[i], criterion), size());
}

}  // namespace lamina
