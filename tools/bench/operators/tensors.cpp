#include <lamina/framework/tensor/concat.h>
#include <lamina/framework/tensor/random_fill.h>
#include <lamina/framework/tensor/reduce.h>
#include <lamina/framework/tensor/transpose.h>
#include <lamina/operators/rearrangement/batches.h>

#include "bench.h"

namespace lamina::bench {
namespace {

void time_size(Bench& bench, const std::string& size, Index n, Index side, Index c) {
    const Device device = bench.execution().device;
    const auto tensor = [&](const Shape& shape) { return bench.tensor(shape, 0); };
    const Tensor a = tensor({n, side, side, c});
    const Tensor b = tensor(a.shape);
    const Tensor y = tensor(a.shape);
    const Tensor channels = tensor({c});
    const Tensor gates = tensor({n, 1, 1, c});
    const Tensor pixels = tensor({n, side, side, 1});
    const Tensor total = tensor({});
    const Tensor joined = tensor({n, side, side, 2 * c});
    const Tensor positions = Tensor::uninitialized(pixels.shape, DataType::I64, device);
    const TensorView planes = y.reshaped({n, c, side, side});
    const std::array<TensorView, 2> parts{a, b};

    // `passes` is how many tensors the size of `a` the operation must read or write.
    const auto time = [&](const char* name, Index passes, const std::function<void()>& operation) {
        bench.time(std::string("tensor ") + name + " " + size, passes * a.bytes(), operation);
    };
    time("fill", 1, [&] { fill(y, 1); });
    time("uniform fill", 1, [&] { fill_uniform(y, 1); });
    time("normal fill", 1, [&] { fill_normal(y, 1); });
    time("scale", 2, [&] { scale(y, -1); });
    time("add to", 3, [&] { add_to(y, a, {.alpha = 0.5, .beta = 1}); });
    time("add", 3, [&] { add(y, a, b); });
    time("add by channel", 2, [&] { add(y, a, channels); });
    time("multiply by sample and channel", 2, [&] { multiply(y, a, gates); });
    time("multiply by pixel", 2, [&] { multiply(y, a, pixels); });
    time("maximum", 3, [&] { maximum(y, a, b); });
    time("square root", 2, [&] { square_root(y, a); });
    time("not", 2, [&] { complement(y, a); });
    time("sum of all", 1, [&] { reduce_to(total, a, Statistic::Sum); });
    time("sum by channel", 1, [&] { reduce_to(channels, a, Statistic::Sum); });
    time("mean by sample and channel", 1, [&] { reduce_to(gates, a, Statistic::Mean); });
    time("max by pixel", 1, [&] { reduce_to(pixels, a, Statistic::Max); });
    time("argmax by pixel", 1, [&] { reduce_to(positions, a, Statistic::ArgMax); });
    time("L2 norm", 1, [&] { reduce_to(total, a, Statistic::L2Norm); });
    time("concat", 4, [&] { concat_to(joined, parts); });
    time("split", 4, [&] { split_to(parts, joined); });
    time("to channels first", 2, [&] { transpose_to(planes, a, std::array<size_t, 4>{0, 3, 1, 2}); });
    time("to channels last", 2, [&] { transpose_to(a, planes, std::array<size_t, 4>{0, 2, 3, 1}); });
    time("swap every other", 2, [&] { swap_every_other(a, b); });
    time("swap halves", 2, [&] { swap_halves(a, Half::Upper, b, Half::Lower); });

    // The planes start on the host.
    const Index width = 4 * side;
    std::vector<Tensor> storage;
    std::vector<Planes> images(n);
    for (Planes& image : images)
        while (image.size() < 3) image.push_back(storage.emplace_back(Tensor::zeros({width, width}, DataType::U8)));
    const Tensor batch = Tensor::uninitialized({n, 3, width, width}, bench.type(), device, Layout::ChannelsFirst);
    time("planar batch", 0, [&] { planar_batch_to(batch, images); });
}

}  // namespace

void time_tensors(Bench& bench) {
    time_size(bench, "small", 8, 8, 32);
    time_size(bench, "large", bench.execution().device == Device::Cpu ? 16 : 128, 56, 128);
}

}  // namespace lamina::bench
