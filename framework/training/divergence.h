#pragma once

// Finding where a network's numbers stopped being finite.

#include <lamina/framework/data/dataset.h>
#include <lamina/framework/workspace/forward_propagation.h>

#include <optional>
#include <span>
#include <string>

namespace lamina {

/// Such as "the weight of layer 'head'", for the first parameter or state that holds NaN or an infinity.
std::optional<std::string> first_non_finite_weight(const Network& network);

/// Such as "starting in layer 'head'", for a batch of resident data whose loss is not finite. Repeats the forward pass
/// that `forward` would make next, on a copy of its network. `seed` is that of the feed's pass.
std::string origin_of_loss(const ForwardPropagation& forward, const Dataset& data, std::span<const std::int32_t> batch,
                           Mode mode, std::uint64_t seed);

}  // namespace lamina
