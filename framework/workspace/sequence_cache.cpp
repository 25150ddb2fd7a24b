#include <lamina/framework/core/fail.h>
#include <lamina/framework/device/context.h>
#include <lamina/framework/workspace/forward_propagation.h>
#include <lamina/framework/workspace/sequence_cache.h>

namespace lamina {
namespace {

/// Why the network cannot use a cache; empty if it can.
std::string obstacle_in(const Network& network) {
    const std::vector<Graph::Input>& inputs = network.graph().inputs();
    if (inputs.size() != 1 || !network.integers(0) || inputs.front().shape.rank() != 1 || network.output_count() != 1)
        return "the network must have one input, a sequence of token ids, and one output";
    for (const Layer& layer : network.layers())
        for (const auto& op : layer.operators())
            if (!op->cached_width()) return fmt::format("layer '{}' needs the whole sequence", layer.name());
    return {};
}

}  // namespace

bool can_cache(const Network& network) { return obstacle_in(network).empty(); }

SequenceCache::SequenceCache(const Network& network) {
    if (const std::string obstacle = obstacle_in(network); !obstacle.empty())
        fail("cannot compute a sequence in parts: {}", obstacle);

    const Execution& execution = network.execution();
    capacity_ = network.graph().inputs().front().shape[0];
    position_ = Tensor::zeros({1}, DataType::I32, execution.device);
    for (const Layer& layer : network.layers())
        for (const auto& op : layer.operators())
            memory_[op.get()] = Tensor::zeros({capacity_, op->cached_width().value_or(0)},
                                              resolve(Element::Compute, execution), execution.device);
}

void SequenceCache::check_room(Index first, Index count) const {
    if (count == 0) fail("there are no tokens");
    if (first < 0 || first > length_) fail("the cache holds {} positions, so it cannot go on from {}", length_, first);
    if (first + count > capacity_)
        fail("{} tokens from position {} on pass the network's length of {}", count, first, capacity_);
}

void SequenceCache::advance(Context& context, Index first, Index count) {
    const auto position = static_cast<std::int32_t>(first);
    context.copy(&position, position_.data, sizeof position);
    length_ = first + count;
}

Index first_position(const ForwardPropagation& forward) {
    return forward.cache() ? forward.cache()->position().values<std::int32_t>()[0] : 0;
}

}  // namespace lamina
