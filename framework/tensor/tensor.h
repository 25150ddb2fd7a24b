#pragma once

#include <lamina/framework/core/execution.h>
#include <lamina/framework/core/shape.h>
#include <lamina/framework/tensor/data_type.h>

#include <memory>
#include <span>
#include <string>
#include <vector>

namespace lamina {

/// Which axis holds the channels: the last (NHWC), as in every layer, or the one after the batch (NCHW).
enum class Layout : std::uint8_t { ChannelsLast, ChannelsFirst };

/// "channels_last" or "channels_first".
std::string_view to_string(Layout layout);

/// Dense, row-major values in memory that someone else owns.
struct TensorView {
    void* data = nullptr;
    Shape shape{0};  ///< In the order of memory, whatever the layout.
    DataType type = DataType::F32;
    Device device = Device::Cpu;
    Layout layout = Layout::ChannelsLast;
    bool propagates_nan = true;  ///< Whether a minimum or maximum of these values is NaN if one is, or skips it.

    /// Over the caller's host memory. Lamina never writes through a view that it takes as input.
    template <class T>
    static TensorView of(const T* values, const Shape& shape) {
        return {const_cast<T*>(values), shape, data_type_of<T>()};
    }

    /// Over the caller's `capacity` bytes on either device. Throws if they are too few, or misaligned for the type.
    static TensorView wrap(void* memory, Index capacity, const Shape& shape, DataType type = DataType::F32,
                           Device device = Device::Cpu, Layout layout = Layout::ChannelsLast);

    [[nodiscard]] Index size() const { return shape.size(); }
    [[nodiscard]] Index bytes() const { return size() * size_of(type); }
    [[nodiscard]] bool empty() const { return size() == 0; }

    /// How many elements lie between neighbours along each axis.
    [[nodiscard]] std::vector<Index> strides() const;

    /// Throws if there is none.
    [[nodiscard]] size_t channel_axis() const;

    /// Seen as a matrix whose columns are the last axis.
    [[nodiscard]] Index rows() const { return empty() ? 0 : size() / shape.back(); }
    [[nodiscard]] Index columns() const { return shape.back(); }

    /// The elements. Throws unless they are of type T and on the host.
    template <class T>
    [[nodiscard]] std::span<T> values() const {
        require_host(data_type_of<T>());
        return {static_cast<T*>(data), static_cast<size_t>(size())};
    }

    /// A converted copy of the elements, from any type and device.
    template <class T>
    [[nodiscard]] std::vector<T> to_vector() const;

    [[nodiscard]] TensorView reshaped(const Shape& new_shape) const;

    /// `count` entries of the first axis, from `first` on.
    [[nodiscard]] TensorView slice(Index first, Index count) const;

private:
    void require_host(DataType wanted) const;
};

/// A view that keeps its memory alive. Copies share that memory.
class Tensor : public TensorView {
public:
    /// Every tensor starts on this boundary, which cuBLASLt's best kernels assume.
    static constexpr Index alignment = 256;

    Tensor() = default;

    static Tensor uninitialized(const Shape& shape, DataType type = DataType::F32, Device device = Device::Cpu,
                                Layout layout = Layout::ChannelsLast);
    static Tensor zeros(const Shape& shape, DataType type = DataType::F32, Device device = Device::Cpu,
                        Layout layout = Layout::ChannelsLast);

    /// New memory, with all else as in `model`, whose data is not used.
    static Tensor uninitialized_like(const TensorView& model);
    static Tensor zeros_like(const TensorView& model);

    /// Zeros in page-locked host memory, for `queue_copy`. In ordinary memory on a machine without a GPU.
    static Tensor pinned(const Shape& shape, DataType type = DataType::F32, Layout layout = Layout::ChannelsLast);

    /// Uniform in [low, high), rounded down for an integer type. On the host.
    static Tensor random(const Shape& shape, std::uint64_t seed, double low = -1, double high = 1,
                         DataType type = DataType::F32);

    /// A copy of `source` in new memory, with its layout.
    static Tensor copy_of(const TensorView& source, DataType type, Device device = Device::Cpu);

    template <class T>
    static Tensor from(const Shape& shape, const std::vector<T>& values) {
        const TensorView flat = TensorView::of(values.data(), {static_cast<Index>(values.size())});
        return copy_of(flat.reshaped(shape), flat.type);
    }

    /// Memory that `owner` keeps alive.
    Tensor(const TensorView& view, std::shared_ptr<void> owner) : TensorView(view), owner_(std::move(owner)) {}

    [[nodiscard]] Tensor reshaped(const Shape& new_shape) const { return {TensorView::reshaped(new_shape), owner_}; }

private:
    std::shared_ptr<void> owner_;
};

struct NamedTensor {
    std::string name;
    Tensor tensor;
};

using NamedTensors = std::vector<NamedTensor>;

/// Copies between any types and devices, in the order of memory, and waits for the end. The sizes must agree.
void copy(const TensorView& source, const TensorView& destination);

/// The same within one type, without waiting for the GPU. A pinned tensor is in use until `synchronize`.
void queue_copy(const TensorView& source, const TensorView& destination);

/// Waits for the operations on tensors that the calling thread has queued on `device`.
void synchronize(Device device);

/// Overwrites the tensor with host bytes, which must be exactly as many as it holds.
void load_bytes(const TensorView& destination, std::span<const std::byte> bytes);

/// A host copy whose axis i is the source's axis `axes[i]`.
Tensor permuted(const TensorView& source, std::span<const size_t> axes);

template <class T>
std::vector<T> TensorView::to_vector() const {
    std::vector<T> result(static_cast<size_t>(size()));
    copy(*this, of(result.data(), shape));
    return result;
}

/// Calls `action` with a float or a double, whichever `view` holds: the two types in which Eigen code runs.
template <class Action>
void with_scalar_of(const TensorView& view, const Action& action) {
    if (view.type == DataType::F64)
        action(double{});
    else
        action(float{});
}

/// A tensor of a plan. The view's address is stable, and its `data` is set before any step runs.
using TensorRef = const TensorView*;

}  // namespace lamina
