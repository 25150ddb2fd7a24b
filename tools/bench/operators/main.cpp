// Lamina's half of compare_operators.py, which tells it when to run.

#include <lamina/framework/core/error.h>
#include <lamina/framework/core/stopwatch.h>
#include <lamina/framework/tensor/random_fill.h>

#include "bench.h"

#include <fmt/format.h>

#include <algorithm>
#include <iostream>

namespace lamina::bench {

bool Bench::wants(const std::string& name) const {
    return wanted_.empty() ||
           std::ranges::any_of(wanted_, [&](const std::string& text) { return name.find(text) != std::string::npos; });
}

Tensor Bench::tensor(const Shape& shape, double low) {
    Tensor made = Tensor::uninitialized(shape, type(), execution_.device);
    fill_uniform(made, ++seed_, low, 1);
    return made;
}

void Bench::time(const std::string& name, Index bytes, const std::function<void()>& operation) const {
    if (!wants(name)) return;
    std::cout << fmt::format(R"({{"name": "{}", "bytes": {}}})", name, bytes) << '\n' << std::flush;
    for (Index calls = 0; std::cin >> calls && calls > 0;) {
        const Stopwatch watch;
        for (Index i = 0; i < calls; ++i) operation();
        synchronize(execution_.device);
        std::cout << fmt::format("{}\n", watch.seconds()) << std::flush;
    }
}

namespace {

void time_family(Bench& bench, const std::string& family) {
    if (family == "tensors")
        time_tensors(bench);
    else if (family == "losses")
        time_losses(bench);
    else if (family == "optimizers")
        time_optimizers(bench);
    else
        time_layers(bench, family);
}

void run(const std::vector<std::string>& arguments) {
    if (arguments.size() < 3)
        throw Error(
            "usage: time_operators cpu|cuda|cudnn-graph|cudnn-legacy fp32|bf16 "
            "tensors|losses|optimizers|CASES.json [TEXT...]");
    const std::string& device = arguments[0];
#ifdef LAMINA_HAS_CUDA
    if (const std::string peer = "cudnn-"; device.starts_with(peer)) pool_with_cudnn(device.substr(peer.size()));
#endif
    const Execution execution{.device = device == "cpu" ? Device::Cpu : Device::Cuda,
                              .precision = arguments[1] == "bf16" ? Precision::Bf16 : Precision::Fp32};
    Bench bench(execution, {arguments.begin() + 3, arguments.end()});
    time_family(bench, arguments[2]);
}

}  // namespace
}  // namespace lamina::bench

int main(int count, char** words) try {
    lamina::bench::run({words + 1, words + count});
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
