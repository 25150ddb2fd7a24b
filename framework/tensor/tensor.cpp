#include <lamina/framework/core/fail.h>
#include <lamina/framework/core/random.h>
#include <lamina/framework/device/backend.h>
#include <lamina/framework/tensor/convert.h>
#include <lamina/framework/tensor/tensor.h>

#include <algorithm>
#include <array>
#include <cmath>

namespace lamina {

void TensorView::require_host(DataType wanted) const {
    if (device != Device::Cpu) fail("the tensor is on the GPU; copy it to the host with to_vector");
    if (type != wanted)
        fail("the tensor holds {}, not {}; convert it with to_vector", to_string(type), to_string(wanted));
}

TensorView TensorView::reshaped(const Shape& new_shape) const {
    if (new_shape.size() != size()) fail("cannot reshape {} to {}", to_string(shape), to_string(new_shape));
    return {data, new_shape, type, device};
}

TensorView TensorView::slice(Index first, Index count) const {
    if (shape.rank() == 0 || first < 0 || count < 0 || count > shape[0] - first)
        fail("cannot take {} entries from {} on of a tensor shaped {}", count, first, to_string(shape));
    const Shape entry = shape.without_first();
    return {static_cast<std::byte*>(data) + first * entry.size() * size_of(type), entry.batched(count), type, device};
}

Tensor Tensor::uninitialized(const Shape& shape, DataType type, Device device) {
    if (device == Device::Auto) device = Execution{}.resolved().device;
    TensorView view{nullptr, shape, type, device};
    if (view.empty()) return {view, nullptr};
    std::shared_ptr<void> memory = Backend::of(device).allocate(view.bytes());
    view.data = memory.get();
    return {view, std::move(memory)};
}

Tensor Tensor::zeros(const Shape& shape, DataType type, Device device) {
    Tensor tensor = uninitialized(shape, type, device);
    if (!tensor.empty()) Backend::of(tensor.device).zero(tensor.data, tensor.bytes());
    return tensor;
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
    Tensor tensor = uninitialized(source.shape, type, device);
    copy(source, tensor);
    return tensor;
}

void copy(const TensorView& source, const TensorView& destination) {
    if (source.size() != destination.size())
        fail("cannot copy a tensor shaped {} to one shaped {}", to_string(source.shape), to_string(destination.shape));
    if (source.empty()) return;

    if (source.type == destination.type) {
        const Device device = source.device == Device::Cpu ? destination.device : source.device;
        Backend::of(device).copy(source.data, destination.data, source.bytes());
    } else if (source.device != Device::Cpu) {
        copy(Tensor::copy_of(source, source.type), destination);
    } else if (destination.device != Device::Cpu) {
        copy(Tensor::copy_of(source, destination.type), destination);
    } else {
        converter(source.type, destination.type)(source.data, destination.data, source.size(), 1);
    }
}

Tensor permuted(const TensorView& source, std::span<const size_t> axes) {
    const size_t rank = source.shape.rank();
    constexpr std::array<size_t, Shape::max_rank> in_order{0, 1, 2, 3, 4, 5, 6, 7};
    if (!std::ranges::is_permutation(axes, std::span(in_order.data(), rank)))
        fail("the axes are not a permutation of those of {}", to_string(source.shape));
    if (source.device != Device::Cpu) return permuted(Tensor::copy_of(source, source.type), axes);

    std::array<Index, Shape::max_rank> extents{};
    std::array<Index, Shape::max_rank> strides{};
    for (size_t axis = 0; axis < rank; ++axis) {
        extents[axis] = source.shape[axes[axis]];
        strides[axis] = Shape(std::span(source.shape.begin() + axes[axis] + 1, source.shape.end())).size();
    }

    Tensor result = Tensor::uninitialized(Shape(std::span(extents.data(), rank)), source.type);
    with_element_type(source.type, [&]<class T>(T) {
        const T* from = source.values<T>().data();
        std::array<Index, Shape::max_rank> position{};
        Index offset = 0;
        for (T& value : result.values<T>()) {
            value = from[offset];
            for (size_t axis = rank; axis-- > 0;) {
                offset += strides[axis];
                if (++position[axis] < extents[axis]) break;
                offset -= strides[axis] * extents[axis];
                position[axis] = 0;
            }
        }
    });
    return result;
}

}  // namespace lamina
