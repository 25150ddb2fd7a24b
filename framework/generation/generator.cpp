#include <lamina/framework/core/fail.h>
#include <lamina/framework/generation/generator.h>
#include <lamina/framework/workspace/sequence_cache.h>

namespace lamina {
namespace {

Index vocabulary_of(const Network& network) { return network.integers(0).value_or(IntegerRange{}).most + 1; }

Index checked_positions(const Network& network) {
    const std::vector<Graph::Input>& inputs = network.graph().inputs();
    if (inputs.size() != 1 || inputs[0].shape.rank() != 1 ||
        network.integers(0).value_or(IntegerRange{}).least != padding_id || network.output_count() != 1)
        fail("to generate, a network needs one input, of token ids for an embedding, and one output");

    const Index positions = inputs[0].shape[0];
    const Shape at_each{positions, vocabulary_of(network)};
    if (network.output_shape() != at_each && network.output_shape() != at_each.without_first())
        fail("to generate, a network must score each of its {} tokens, with an output shaped {}, not {}",
             at_each.back(), to_string(at_each), to_string(network.output_shape()));
    if (network.layers().back().operators().back()->gives_probabilities())
        fail("to generate, a network must end in logits; remove its last softmax");
    return positions;
}

}  // namespace

Generator::Generator(const Network& network, Sampling sampling, Caching caching)
    : forward_(network),
      sampler_(std::move(sampling)),
      positions_(checked_positions(network)),
      is_cached_(caching == Caching::Auto && can_cache(network)),
      logits_(vocabulary_of(network)) {}

void Generator::keep_latest(Index count) {
    window_.erase(window_.begin(), window_.end() - count);
    computed_ = 0;
}

void Generator::add(std::span<const std::int32_t> tokens) {
    for (const std::int32_t id : tokens)
        if (id < 0 || id >= std::ssize(logits_))
            fail("{} is no token id: the network has those from 0 to {}", id, logits_.size() - 1);
    window_.insert(window_.end(), tokens.begin(), tokens.end());
    if (std::ssize(window_) > positions_) keep_latest(positions_);
}

TensorView Generator::run_all_positions() {
    std::vector<std::int32_t> padded = window_;
    padded.resize(positions_, padding_id);
    const TensorView scores = forward_.predict(TensorView::of(padded.data(), {1, positions_}));
    return scores.reshaped({scores.rows(), scores.columns()}).slice(scores.rows() > 1 ? std::ssize(window_) - 1 : 0, 1);
}

std::span<const float> Generator::logits() {
    if (window_.empty()) fail("there is nothing to continue; give a prompt of at least one token");
    if (computed_ < std::ssize(window_)) {
        const TensorView scores =
            is_cached_ ? forward_.extend(std::span(window_).subspan(computed_), computed_) : run_all_positions();
        copy(scores, TensorView::of(logits_.data(), scores.shape));
        computed_ = std::ssize(window_);
    }
    return logits_;
}

std::int32_t Generator::next() {
    const std::int32_t id = window_.emplace_back(sampler_.draw(logits()));
    if (std::ssize(window_) > positions_) keep_latest(divide_up(positions_, 2));
    return id;
}

}  // namespace lamina
