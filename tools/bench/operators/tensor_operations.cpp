// Times the operations on users' tensors, and prints a line of JSON for each. torch_tensor_operations.py has the
// same in PyTorch. Usage: tensor_operations cpu|cuda [fp32|bf16]

#include <lamina/framework/tensor/concat.h>
#include <lamina/framework/tensor/random_fill.h>
#include <lamina/framework/tensor/reduce.h>
#include <lamina/framework/tensor/transpose.h>

#include "timing.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <functional>
#include <iostream>

namespace {

using namespace lamina;

void time_all(const char* size, Index n, Index side, Index c, DataType type, Device device) {
    std::uint64_t seed = 0;
    const auto tensor = [&](const Shape& shape) {
        Tensor made = Tensor::uninitialized(shape, type, device);
        fill_uniform(made, ++seed);
        return made;
    };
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
        const nlohmann::ordered_json line{{"name", std::string("tensor ") + name + " " + size},
                                          {"ms", milliseconds_of(operation, device)},
                                          {"bytes", passes * a.bytes()}};
        std::cout << line << '\n';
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
}

}  // namespace

int main(int count, char** arguments) try {
    const std::string_view where = count > 1 ? arguments[1] : "";
    const std::string_view what = count > 2 ? arguments[2] : "fp32";
    if (count > 3 || (where != "cpu" && where != "cuda") || (what != "fp32" && what != "bf16")) {
        std::cerr << "usage: tensor_operations cpu|cuda [fp32|bf16]\n";
        return 2;
    }
    const Device device = where == "cpu" ? Device::Cpu : Device::Cuda;
    const DataType type = what == "fp32" ? DataType::F32 : DataType::BF16;
    time_all("small", 8, 8, 32, type, device);
    time_all("large", device == Device::Cpu ? 16 : 128, 56, 128, type, device);
    return 0;
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
