#pragma once

#include <lamina/framework/generation/sampler.h>
#include <lamina/framework/workspace/forward_propagation.h>

namespace lamina {

enum class Caching : std::uint8_t {
    Auto,  ///< Keeps attention's keys and values, if every layer allows it.
    Off,   ///< Runs the whole sequence for each token.
};

/// Continues a sequence of tokens, one at a time, in a workspace of its own.
///
/// The network reads token ids shaped [positions]. It gives the logits of the next token at each position, or once for
/// the sequence. When the tokens outgrow it, it goes on from as many of the latest as fill half of it.
class Generator {
public:
    /// Throws if the network is not of that kind.
    explicit Generator(const Network& network, Sampling sampling = {}, Caching caching = Caching::Auto);

    /// Appends tokens, such as a prompt. Of more than the network reads, it sees the latest.
    void add(std::span<const std::int32_t> tokens);

    /// Draws a token, and appends it.
    std::int32_t next();

    /// Those of the token that would come next. They last until the sequence changes.
    std::span<const float> logits();

    [[nodiscard]] bool is_cached() const { return is_cached_; }

private:
    TensorView run_all_positions();
    void keep_latest(Index count);

    ForwardPropagation forward_;
    Sampler sampler_;
    Index positions_;
    bool is_cached_;
    std::vector<std::int32_t> window_;
    Index computed_ = 0;  ///< How many tokens of the window the logits, and the cache, follow from.
    std::vector<float> logits_;
};

}  // namespace lamina
