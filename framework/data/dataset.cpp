#include <lamina/framework/core/fail.h>
#include <lamina/framework/data/dataset.h>
#include <lamina/framework/device/picture_map.h>
#include <lamina/framework/network/input_checks.h>
#include <lamina/framework/objective/criterion.h>

#include <algorithm>
#include <cmath>

namespace lamina {
namespace {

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
