#pragma once

#include <lamina/framework/data/dataset.h>
#include <lamina/framework/objective/metrics.h>
#include <lamina/framework/objective/objective.h>

namespace lamina {

/// The loss, and accuracy or r2, over all of `data`.
Metrics evaluate(const Network& network, const Losses& losses, const Dataset& data, Index batch_size = 256);

/// One of the network's outputs for every sample, in order, on the host: fp32, or fp64 at that precision.
Tensor predict(const Network& network, const Dataset& data, Index batch_size = 256, size_t output = 0);

/// The same for every output, under its name.
NamedTensors predict_all(const Network& network, const Dataset& data, Index batch_size = 256);

}  // namespace lamina
