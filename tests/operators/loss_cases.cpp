#include "operators/harness.h"

namespace lamina::test {
namespace {

/// The loss sees the input itself, so that rounding cannot move a value across a kink.
Graph unchanged(const Shape& shape) { return {shape, {Activation{"identity"}}}; }

std::vector<Case> loss_cases() {
    const Numbers weights{0.5, 2, 0, 1.25, 3};
    std::vector<double> many_weights(8200);
    for (size_t i = 0; i < many_weights.size(); ++i) many_weights[i] = 0.5 * static_cast<double>(1 + i % 3);
    return {
        {"summed squared error", unchanged({3, 5}), 7, MeanSquaredError{.reduction = Reduction::Sum}},
        {"absolute error", unchanged({37}), 5, MeanAbsoluteError{}},
        {"Huber", unchanged({9, 8}), 4, Huber{.delta = 0.75}},
        {"Minkowski", unchanged({13}), 6, Minkowski{}},
        {"cubic Minkowski", unchanged({13}), 6, Minkowski{.p = 3, .reduction = Reduction::Sum}},
        {"binary cross-entropy", unchanged({1}), 301, BinaryCrossEntropy{}},
        {"binary cross-entropy of many labels", unchanged({4, 24}), 3, BinaryCrossEntropy{}},
        {"class weights", unchanged({5}), 37, CrossEntropy{.class_weights = weights}},
        {"label smoothing", unchanged({3, 100}), 5, CrossEntropy{.label_smoothing = 0.2}},
        {"class weights and smoothing", unchanged({2, 5}), 9, CrossEntropy{weights, 0.1}},
        {"padding", unchanged({7, 40}), 3, CrossEntropy{.ignore_padding = true}},
        {"padding, class weights and smoothing", unchanged({4, 5}), 5,
         CrossEntropy{weights, 0.1, Reduction::Mean, true}},
        {"summed class weights", unchanged({5}), 1, CrossEntropy{weights, 0.3, Reduction::Sum}},
        {"classes for several warps", unchanged({2052}), 7,
         CrossEntropy{.label_smoothing = 0.1, .ignore_padding = true}},
        {"many class weights and smoothing", unchanged({8200}), 2, CrossEntropy{many_weights, 0.1}},
    };
}

std::vector<Case> frozen_cases() {
    return {
        {"frozen batch norm", {{4, 3, 5}, {frozen(BatchNorm{.activation = "tanh"})}}},
        {"frozen layers between others",
         {{8}, {BatchNorm{}, frozen(Dense{.units = 8}), frozen(BatchNorm{.activation = "silu"}), Dense{.units = 8}}},
         6},
    };
}

const Family losses("Losses", loss_cases);
const Family frozen_layers("Frozen layers", frozen_cases);

}  // namespace
}  // namespace lamina::test
