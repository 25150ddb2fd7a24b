#include <lamina/framework/core/fail.h>
#include <lamina/framework/tensor/concat.h>
#include <lamina/framework/tensor/strided/loop.h>

#include <algorithm>

namespace lamina {
namespace {

using strided::Operand;

Shape with_channels(const TensorView& tensor, Index channels) {
    return Operand(&tensor).narrowed(tensor.channel_axis(), 0, channels).shape;
}

Index channels_of(const TensorView& tensor) { return tensor.shape[tensor.channel_axis()]; }

/// The channels of all the parts. Throws unless they are otherwise like `model`.
Index count_channels(std::span<const TensorView> parts, const TensorView& model) {
    Index channels = 0;
    for (const TensorView& part : parts) {
        if (part.type != model.type || part.layout != model.layout || part.device != model.device)
            fail("cannot join {} {} on {} with {} {} on {}", to_string(part.layout), to_string(part.type),
                 to_string(part.device), to_string(model.layout), to_string(model.type), to_string(model.device));
        if (part.shape != with_channels(model, channels_of(part)))
            fail("cannot join {} with {}: only the channels may differ", to_string(part.shape), to_string(model.shape));
        channels += channels_of(part);
    }
    return channels;
}

void exchange(const TensorView& whole, std::span<const TensorView> parts, Blend blend, bool joins) {
    if (const Index channels = count_channels(parts, whole); channels != channels_of(whole))
        fail("the parts have {} channels in all, but the whole has {}", channels, channels_of(whole));

    if (whole.empty()) return;

    // Seen as matrices, the parts are columns of the whole. The CPU takes a band of rows from each part in turn, so as
    // to pass over the whole only once.
    Index rows = 1;
    for (size_t axis = 0; axis < whole.channel_axis(); ++axis) rows *= whole.shape[axis];
    constexpr Index band_bytes = Index{4} << 20;
    const Index band = whole.device == Device::Cpu ? divide_up(band_bytes, whole.bytes() / rows) : rows;

    const strided::Constants constants{.alpha1 = blend.alpha, .beta = blend.beta};
    for (Index row = 0; row < rows; row += band) {
        const auto band_of = [&](const TensorView& tensor) {
            return Operand(&tensor, {rows, tensor.size() / rows}).narrowed(0, row, std::min(band, rows - row));
        };
        Index column = 0;
        for (const TensorView& part : parts) {
            const Operand alone = band_of(part);
            const Operand share = band_of(whole).narrowed(1, column, alone.shape[1]);
            strided::run({strided::Formula::Scale, joins ? share : alone, {joins ? alone : share}, constants});
            column += alone.shape[1];
        }
    }
}

}  // namespace

void concat_to(const TensorView& destination, std::span<const TensorView> sources, Blend blend) {
    exchange(destination, sources, blend, true);
}

Tensor concatenated(std::span<const TensorView> sources) {
    if (sources.empty()) fail("there are no tensors to join");
    TensorView model = sources.front();
    model.shape = with_channels(model, count_channels(sources, model));
    Tensor result = Tensor::uninitialized_like(model);
    concat_to(result, sources);
    return result;
}

void split_to(std::span<const TensorView> destinations, const TensorView& source, Blend blend) {
    exchange(source, destinations, blend, false);
}

}  // namespace lamina
