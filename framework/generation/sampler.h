#pragma once

#include <lamina/framework/core/index.h>

#include <cstdint>
#include <span>
#include <vector>

namespace lamina {

/// How the next token is chosen from a model's logits. The limits apply in this order.
struct Sampling {
    std::vector<std::int32_t> excluded{};  ///< Ids that are never chosen.
    double temperature = 1;                ///< Divides the logits. 0 always takes the likeliest token.
    Index top_k = 0;                       ///< Keeps so many of the likeliest tokens. 0 for all.
    double top_p = 1;                      ///< Keeps the fewest of those whose probabilities add up to this.
    std::uint64_t seed = 0;

    /// Throws if a value is out of range.
    void check() const;
};

class Sampler {
public:
    explicit Sampler(Sampling sampling);

    /// Of equally likely tokens, the limits keep the lower ids. Throws if a logit is NaN or +infinity.
    std::int32_t draw(std::span<const float> logits);

private:
    struct Candidate {
        float score;  ///< The logit, and then the weight.
        std::int32_t id;
    };

    void list_candidates(std::span<const float> logits);

    /// These two give the sum of the weights.
    double weigh();
    double keep_likeliest(double mass);

    Sampling sampling_;
    std::uint64_t draws_ = 0;
    std::vector<Candidate> candidates_;
};

}  // namespace lamina
