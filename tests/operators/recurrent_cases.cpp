#include "operators/harness.h"

namespace lamina::test {
namespace {

Graph with_lengths(const Shape& sequence, const LayerDefinition& layer) { return joining({sequence, {1}}, layer); }

std::vector<Case> recurrent_cases() {
    return {
        {"rnn", Graph({5, 3}, {Rnn{.units = 7, .return_sequences = true}})},
        {"rectified rnn",
         with_lengths({2, 3}, Rnn{.units = 4, .bias = false, .nonlinearity = Rnn::Nonlinearity::Relu}),
         5,
         {},
         true},
        {"lstm", Graph({6, 3}, {Lstm{.units = 18}})},
        {"lstm of one step", Graph({1, 2}, {Lstm{.units = 1}}), 1},
        {"stacked lstm with lengths",
         with_lengths({5, 2}, Lstm{.units = 6, .layers = 2, .bidirectional = true, .dropout = 0.25}), 9},
        {"gru", Graph({4, 5}, {Gru{.units = 20, .bidirectional = true}})},
        {"stacked gru with lengths",
         with_lengths({5, 3}, Gru{.units = 5, .layers = 2, .bidirectional = true, .return_sequences = true}), 9},
        {"frozen gru", Graph({3, 2}, {Dense{.units = 3}, frozen(Gru{.units = 4, .bias = false})})},
        {"average within lengths", with_lengths({19, 35}, GlobalPool{.method = PoolMethod::Average}), 9},
        {"maximum within lengths", with_lengths({19, 35}, GlobalPool{.method = PoolMethod::Max}), 9},
    };
}

/// Sizes at which the GPU's blocks take several samples, or share the weights, or cannot hold them.
std::vector<Case> large_recurrent_cases() {
    return {
        {"lstm of many samples", with_lengths({3, 2}, Lstm{.units = 32, .return_sequences = true}), 1201},
        {"wide lstm", with_lengths({5, 4}, Lstm{.units = 200, .bidirectional = true}), 31},
        {"wide gru", Graph({5, 4}, {Gru{.units = 500, .return_sequences = true}}), 9},
        {"widest lstm", Graph({3, 3}, {Lstm{.units = 531, .bidirectional = true}}), 5},
    };
}

const Family recurrent("Recurrent layers", recurrent_cases);
const Family large("Large recurrent layers", large_recurrent_cases);

}  // namespace
}  // namespace lamina::test
