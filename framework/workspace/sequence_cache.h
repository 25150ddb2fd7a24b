#pragma once

#include <lamina/framework/network/network.h>

#include <unordered_map>

namespace lamina {

class Context;
class ForwardPropagation;

/// Whether the network has one input, of token ids, and can compute later positions without redoing the earlier ones.
bool can_cache(const Network& network);

/// What a workspace keeps of a sequence that it computes a few positions at a time, such as keys and values.
class SequenceCache {
public:
    /// Throws unless `can_cache(network)`.
    explicit SequenceCache(const Network& network);

    /// Throws unless `count` positions from `first` on fit, and leave no gap.
    void check_room(Index first, Index count) const;

    /// Before those positions are computed. Any later ones are forgotten.
    void advance(Context& context, Index first, Index count);

    /// The first of the positions that are being computed, as one Int32 on the device.
    [[nodiscard]] const TensorView& position() const { return position_; }

    /// Shaped [positions, `op.cached_width()`].
    [[nodiscard]] const TensorView& of(const Operator& op) const { return memory_.at(&op); }

private:
    Index capacity_ = 0;
    Index length_ = 0;
    Tensor position_;
    std::unordered_map<const Operator*, Tensor> memory_;
};

/// The position of the first row of each sample in the plan that is running on the CPU.
Index first_position(const ForwardPropagation& forward);

}  // namespace lamina
