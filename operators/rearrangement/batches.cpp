#include <lamina/framework/core/fail.h>
#include <lamina/framework/core/parallel.h>
#include <lamina/framework/core/registry.h>
#include <lamina/framework/tensor/arithmetic.h>
#include <lamina/framework/tensor/convert.h>
#include <lamina/framework/tensor/overlap.h>
#include <lamina/operators/rearrangement/batches.h>
#include <lamina/operators/rearrangement/byte_swap.h>

#include <algorithm>
#include <array>

namespace lamina {
namespace {

std::string describe(const TensorView& tensor) {
    return fmt::format("{} {} on {}", to_string(tensor.type), to_string(tensor.shape), to_string(tensor.device));
}

std::byte* bytes_of(const TensorView& tensor) { return static_cast<std::byte*>(tensor.data); }

bool are_alike(const TensorView& a, const TensorView& b) {
    return a.shape == b.shape && a.type == b.type && a.device == b.device;
}

void require_swappable(const TensorView& a, const TensorView& b) {
    if (!are_alike(a, b)) fail("cannot swap samples between {} and {}: they must be alike", describe(a), describe(b));
    if (a.layout != b.layout)
        fail("cannot swap samples between a {} tensor and a {} one", to_string(a.layout), to_string(b.layout));
    if (a.shape.rank() == 0) fail("cannot swap samples of a tensor without axes");
    if (a.data != b.data && overlap(a, b)) fail("cannot swap samples between tensors that partly overlap");
}

void swap_on_host(const ByteSwap& swap) {
    constexpr Index piece = Index{1} << 16;  // Lets threads share a long run.
    const Index pieces = divide_up(swap.bytes, piece);
    parallel_for(swap.count * pieces, std::min(piece, swap.bytes) / 2 + 1, [&](Index begin, Index end) {
        for (Index i = begin; i < end; ++i) {
            const Index done = i % pieces * piece;
            const Index first = i / pieces * swap.pitch + done;
            std::swap_ranges(swap.a + first, swap.a + first + std::min(piece, swap.bytes - done), swap.b + first);
        }
    });
}

void run(const ByteSwap& swap, Device device) {
    if (swap.bytes == 0 || swap.a == swap.b) return;
    if (device == Device::Cpu)
        swap_on_host(swap);
    else
        Registry<ByteSwapKernel>::instance().at(to_string(device), "device").run(swap);
}

/// Throws unless the planes are alike.
Shape shape_of_batch(const std::vector<Planes>& images) {
    if (images.empty() || images.front().empty()) fail("a planar batch needs at least one image with one plane");
    const TensorView& first = images.front().front();
    if (first.type != DataType::U8 || first.shape.rank() != 2 || first.empty())
        fail("a plane must be uint8 shaped [height, width], not {}", describe(first));
    for (size_t i = 0; i < images.size(); ++i) {
        if (images[i].size() != images.front().size())
            fail("image {} has {} plane(s), but the first has {}", i, images[i].size(), images.front().size());
        for (const TensorView& plane : images[i])
            if (!are_alike(plane, first))
                fail("image {} has a plane of {}, but the first is {}", i, describe(plane), describe(first));
    }
    return first.shape.batched(std::ssize(images.front())).batched(std::ssize(images));
}

/// Bytes shaped like a batch, in memory that the calling thread keeps.
TensorView staging(const Shape& shape, Device device) {
    thread_local std::array<Tensor, 2> kept;
    Tensor& memory = kept.at(device == Device::Cpu ? 0 : 1);
    if (memory.size() < shape.size())
        memory = device == Device::Cpu ? Tensor::pinned({shape.size()}, DataType::U8)
                                       : Tensor::uninitialized({shape.size()}, DataType::U8, device);
    return {memory.data, shape, DataType::U8, device, Layout::ChannelsFirst};
}

/// Puts the planes in a batch on their own device. On the GPU it must hold bytes.
void pack(const std::vector<Planes>& images, const TensorView& batch) {
    const Index channels = batch.shape[1];
    const Index size = images.front().front().size();
    const TensorView rows = batch.reshaped({batch.shape[0] * channels, size});
    const auto plane = [&](Index i) -> const TensorView& { return images[i / channels][i % channels]; };
    if (batch.device != Device::Cpu) {
        for (Index i = 0; i < rows.shape[0]; ++i) queue_copy(plane(i), rows.slice(i, 1));
        return;
    }
    const Converter convert = converter(DataType::U8, batch.type);
    parallel_for(rows.shape[0], size / 4, [&](Index begin, Index end) {
        for (Index i = begin; i < end; ++i) convert(plane(i).data, rows.slice(i, 1).data, size, 1);
    });
}

}  // namespace

void swap_every_other(const TensorView& a, const TensorView& b, Index start, Index step) {
    require_swappable(a, b);
    if (start < 0 || step < 1) fail("a swap needs a start from 0 and a step from 1, not {} and {}", start, step);
    const Index samples = a.shape[0];
    if (start >= samples) return;

    step = std::min(step, samples);
    const Index bytes = a.bytes() / samples;
    run({bytes_of(a) + start * bytes, bytes_of(b) + start * bytes, bytes, divide_up(samples - start, step),
         step * bytes},
        a.device);
}

void swap_halves(const TensorView& a, Half of_a, const TensorView& b, Half of_b) {
    require_swappable(a, b);
    const Index bytes = a.slice(0, a.shape[0] / 2).bytes();
    const auto start = [&](const TensorView& tensor, Half half) {
        return bytes_of(tensor) + (half == Half::Lower ? bytes : 0);
    };
    run({start(a, of_a), start(b, of_b), bytes}, a.device);
}

Tensor planar_batch(const std::vector<Planes>& images, DataType type, Device device) {
    Tensor batch = Tensor::uninitialized(shape_of_batch(images), type, device, Layout::ChannelsFirst);
    planar_batch_to(batch, images);
    return batch;
}

void planar_batch_to(const TensorView& batch, const std::vector<Planes>& images) {
    const Shape shape = shape_of_batch(images);
    if (batch.shape != shape || batch.layout != Layout::ChannelsFirst)
        fail("these planes make a channels-first batch shaped {}, not a {} one shaped {}", to_string(shape),
             to_string(batch.layout), to_string(batch.shape));

    const Device source = images.front().front().device;
    if (source == batch.device && (source == Device::Cpu || batch.type == DataType::U8)) {
        pack(images, batch);
        return;
    }
    // They cross between devices as bytes, in one transfer.
    const TensorView packed = staging(shape, source);
    const TensorView arrived = staging(shape, batch.device);
    pack(images, packed);
    if (source != batch.device) copy(packed, arrived);
    add_to(batch, arrived);
}

}  // namespace lamina
