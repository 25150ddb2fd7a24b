#pragma once

#include <lamina/framework/network/network.h>

namespace lamina {

/// Whole layers' worth of a group's flat buffer.
struct ParameterRange {
    Index first = 0;
    Index end = 0;
    size_t first_layer = 0;
    std::vector<std::string> layers{};
};

/// Cuts a group into a dozen ranges or fewer, in the order in which the backward pass leaves them.
std::vector<ParameterRange> cut_by_layers(const Network& network, size_t group);

}  // namespace lamina
