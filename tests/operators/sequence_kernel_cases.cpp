#include "operators/harness.h"
#include "support/catch.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace lamina::test {
namespace {

Graph padded(const Shape& sequence, const LayerDefinition& layer) { return joining({sequence, {1}}, layer); }

/// The loss sees the input itself.
Graph logits(const Shape& shape) { return {shape, {Activation{"identity"}}}; }

/// Sizes at which the CPU's kernels take several groups of samples, stretches of steps, blocks or bands.
std::vector<Case> sequence_kernel_cases() {
    return {
        {"wide lstm in groups", padded({2, 3}, Lstm{.units = 210, .return_sequences = true}), 131},
        {"gru in stretches", padded({41, 3}, Gru{.units = 9, .bidirectional = true, .return_sequences = true}), 23},
        {"lstm in groups and stretches", padded({11, 19}, Lstm{.units = 17, .bidirectional = true}), 77},
        {"rnn of few features", Graph({9, 1}, {Rnn{.units = 33, .layers = 2}}), 40},
        {"padded attention over blocks of keys",
         padded({300, 6}, Attention{.heads = 2, .key_heads = 1, .dropout = 0.1}), 3},
        {"causal attention over blocks of keys", Graph({330, 5}, {Attention{.heads = 1, .causal = true}}), 1},
        {"layer norm in parts", Graph({100, 53}, {LayerNorm{}}), 5},
        {"classes that fill their vectors", logits({5, 48}), 2, CrossEntropy{.ignore_padding = true}},
        {"classes that do not", logits({3, 53}), 2, CrossEntropy{.label_smoothing = 0.2}},
        {"few classes in bands", logits({50, 3}), 3, CrossEntropy{.label_smoothing = 0.1, .ignore_padding = true}},
    };
}

const Family kernels("CPU kernels for sequences", sequence_kernel_cases);

}  // namespace

TEST_CASE("CPU recurrences saturate on an infinite input, whatever pads their units") {
    const Precision precision = GENERATE(Precision::Fp32, Precision::Bf16);
    const Network network({3, 2}, {Lstm{.units = 5}}, {.device = Device::Cpu, .precision = precision});
    const Tensor x = Tensor::random({1, 3, 2}, 1);
    x.values<float>()[0] = std::numeric_limits<float>::infinity();
    ForwardPropagation forward(network);
    CHECK(std::ranges::all_of(forward.predict(x).values<float>(), [](float y) { return std::isfinite(y); }));
}

}  // namespace lamina::test
