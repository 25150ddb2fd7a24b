#include <lamina/framework/core/fail.h>
#include <lamina/framework/core/random.h>
#include <lamina/framework/device/backend.h>
#include <lamina/framework/tensor/convert.h>
#include <lamina/framework/tensor/tensor.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

namespace lamina {
namespace {

void require_equal_sizes(const TensorView& source, const TensorView& destination) {
    if (source.size() != destination.size())
        fail("cannot copy a tensor shaped {} to one shaped {}", to_string(source.shape), to_string(destination.shape));
}

const Backend& backend_between(const TensorView& source, const TensorView& destination) {
    return Backend::of(source.device == Device::Cpu ? destination.device : source.device);
}

}  // namespace

std::string_view to_string(Layout layout) {
    return layout == Layout::ChannelsLast ? "channels_last" : "channels_first";
}

TensorView TensorView::wrap(void* memory, Index capacity, const Shape& shape, DataType type, Device device,
                            Layout layout) {
    const TensorView view{memory, shape, type, device, layout};
    if (device == Device::Auto) fail("say which device the memory is on");
    if (!memory && !view.empty()) fail("cannot wrap a null pointer; use Tensor::zeros for new memory");
    if (capacity < view.bytes())
        fail("a {} tensor shaped {} needs {} bytes, but the memory has {}", to_string(type), to_string(shape),
             view.bytes(), capacity);
    if (std::bit_cast<std::uintptr_t>(memory) % size_of(type) != 0)
        fail("memory for {} must start on a multiple of {} bytes", to_string(type), size_of(type));
    return view;
}

std::vector<Index> TensorView::strides() const {
    std::vector<Index> strides(shape.rank(), 1);
    for (size_t axis = shape.rank(); axis-- > 1;) strides[axis - 1] = strides[axis] * shape[axis];
    return strides;
}

size_t TensorView::channel_axis() const {
    if (shape.rank() < (layout == Layout::ChannelsLast ? 1 : 2))
        fail("a {} tensor shaped {} has no axis of channels", to_string(layout), to_string(shape));
    return layout == Layout::ChannelsLast ? shape.rank() - 1 : 1;
}

void TensorView::require_host(DataType wanted) const {
    if (device != Device::Cpu) fail("the tensor is on the GPU; copy it to the host with to_vector");
    if (type != wanted)
        fail("the tensor holds {}, not {}; convert it with to_vector", to_string(type), to_string(wanted));
}

TensorView TensorView::reshaped(const Shape& new_shape) const {
    if (new_shape.size() != size()) fail("cannot reshape {} to {}", to_string(shape), to_string(new_shape));
    TensorView view = *this;
    view.shape = new_shape;
    return view;
}

TensorView TensorView::slice(Index first, Index count) const {
    if (shape.rank() == 0 || first < 0 || count < 0 || count > shape[0] - first)
        fail("cannot take {} entries from {} on of a tensor shaped {}", count, first, to_string(shape));
    const Shape entry = shape.without_first();
    TensorView view = *this;
    view.data = static_cast<std::byte*>(data) + first * entry.size() * size_of(type);
    view.shape = entry.batched(count);
    return view;
}

Tensor Tensor::uninitialized(const Shape& shape, DataType type, Device device, Layout layout) {
    return uninitialized_like({nullptr, shape, type, device, layout});
}

Tensor Tensor::zeros(const Shape& shape, DataType type, Device device, Layout layout) {
    return zeros_like({nullptr, shape, type, device, layout});
}

Tensor Tensor::uninitialized_like(const TensorView& model) {
    TensorView view = model;
    if (view.device == Device::Auto) view.device = Execution{}.resolved().device;
    std::shared_ptr<void> memory = view.empty() ? nullptr : Backend::of(view.device).allocate(view.bytes());
    view.data = memory.get();
    return {view, std::move(memory)};
}

Tensor Tensor::zeros_like(const TensorView& model) {
    Tensor tensor = uninitialized_like(model);
    if (!tensor.empty()) Backend::of(tensor.device).zero(tensor.data, tensor.bytes());
    return tensor;
}

Tensor Tensor::pinned(const Shape& shape, DataType type, Layout layout) {
    TensorView view{nullptr, shape, type, Device::Cpu, layout};
    if (view.empty() || !Backend::why_unavailable(Device::Cuda).empty()) return zeros_like(view);
    std::shared_ptr<void> memory = Backend::of(Device::Cuda).allocate_pinned(view.bytes());
    view.data = memory.get();
    Backend::of(Device::Cpu).zero(view.data, view.bytes());
    return {view, std::move(memory)};
}

Tensor Tensor::random(const Shape& shape, std::uint64_t seed, double low, double high, DataType type) {
    Tensor tensor = uninitialized(shape, type);
    const TensorView flat = tensor.reshaped({tensor.size()});
    const Converter convert = converter(DataType::F64, type);

    constexpr Index block = 4096;
    std::array<double, block> values{};
    for (Index first = 0; first < flat.size(); first += block) {
        const RandomSequence sequence = RandomSequence(seed).branch(first);
        const Index count = std::min(block, flat.size() - first);
        for (Index i = 0; i < count; ++i) values[i] = low + (high - low) * sequence.uniform(i);
        if (!is_floating(type))
            for (double& value : values) value = std::floor(value);
        convert(values.data(), flat.slice(first, count).data, count, 1);
    }
    return tensor;
}

Tensor Tensor::copy_of(const TensorView& source, DataType type, Device device) {
    Tensor tensor = uninitialized_like({nullptr, source.shape, type, device, source.layout, source.propagates_nan});
    copy(source, tensor);
    return tensor;
}

void copy(const TensorView& source, const TensorView& destination) {
    require_equal_sizes(source, destination);
    if (source.empty()) return;

    if (source.type == destination.type) {
        backend_between(source, destination).copy(source.data, destination.data, source.bytes());
    } else if (source.device != Device::Cpu) {
        copy(Tensor::copy_of(source, source.type), destination);
    } else if (destination.device != Device::Cpu) {
        copy(Tensor::copy_of(source, destination.type), destination);
    } else {
        converter(source.type, destination.type)(source.data, destination.data, source.size(), 1);
    }
}

void queue_copy(const TensorView& source, const TensorView& destination) {
    require_equal_sizes(source, destination);
    if (source.type != destination.type)
        fail("queue_copy cannot convert {} to {}; use copy", to_string(source.type), to_string(destination.type));
    if (!source.empty()) backend_between(source, destination).queue_copy(source.data, destination.data, source.bytes());
}

void synchronize(Device device) {
    Backend::of(device == Device::Auto ? Execution{}.resolved().device : device).synchronize();
}

void load_bytes(const TensorView& destination, std::span<const std::byte> bytes) {
    if (std::ssize(bytes) != destination.bytes())
        fail("a {} tensor shaped {} holds {} bytes, not {}", to_string(destination.type), to_string(destination.shape),
             destination.bytes(), bytes.size());
    if (!bytes.empty()) Backend::of(destination.device).copy(bytes.data(), destination.data, destination.bytes());
}

}  // namespace lamina
