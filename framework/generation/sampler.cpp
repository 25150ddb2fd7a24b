#include <lamina/framework/core/fail.h>
#include <lamina/framework/core/random.h>
#include <lamina/framework/generation/sampler.h>

#include <algorithm>
#include <cmath>

namespace lamina {
namespace {

constexpr auto less_likely = [](const auto& a, const auto& b) {
    return a.score < b.score || (a.score == b.score && a.id > b.id);
};

}  // namespace

void Sampling::check() const {
    if (!std::isfinite(temperature) || temperature < 0) fail("the temperature must be 0 or more, not {}", temperature);
    if (top_k < 0) fail("top-k must be 0 or more, not {}", top_k);
    if (std::isnan(top_p) || top_p <= 0 || top_p > 1) fail("top-p must be above 0 and at most 1, not {}", top_p);
}

Sampler::Sampler(Sampling sampling) : sampling_(std::move(sampling)) {
    sampling_.check();
    std::ranges::sort(sampling_.excluded);
}

void Sampler::list_candidates(std::span<const float> logits) {
    constexpr float infinity = std::numeric_limits<float>::infinity();
    candidates_.clear();
    for (std::int32_t id = 0; id < std::ssize(logits); ++id) {
        if (std::isnan(logits[id]) || logits[id] == infinity)
            fail("the network scores token {} as {}; check its weights, or use a wider precision", id, logits[id]);
        if (logits[id] > -infinity && !std::ranges::binary_search(sampling_.excluded, id))
            candidates_.push_back({logits[id], id});
    }
    if (candidates_.empty()) fail("every token is excluded");
}

double Sampler::weigh() {
    const float largest = std::ranges::max_element(candidates_, less_likely)->score;
    double total = 0;
    for (Candidate& candidate : candidates_)
        total += candidate.score = std::exp(static_cast<float>((candidate.score - largest) / sampling_.temperature));
    return total;
}

// A heap, since a few of many tokens usually have most of the weight.
double Sampler::keep_likeliest(double mass) {
    std::ranges::make_heap(candidates_, less_likely);
    auto kept = candidates_.end();
    double total = 0;
    do {
        std::ranges::pop_heap(candidates_.begin(), kept--, less_likely);
        total += kept->score;
    } while (total < mass && kept != candidates_.begin());
    candidates_.erase(candidates_.begin(), kept);
    return total;
}

std::int32_t Sampler::draw(std::span<const float> logits) {
    list_candidates(logits);
    if (sampling_.temperature == 0) return std::ranges::max_element(candidates_, less_likely)->id;

    if (sampling_.top_k > 0 && sampling_.top_k < std::ssize(candidates_)) {
        const auto kept = candidates_.end() - sampling_.top_k;
        std::ranges::nth_element(candidates_, kept, less_likely);
        candidates_.erase(candidates_.begin(), kept);
    }
    double total = weigh();
    if (sampling_.top_p < 1) total = keep_likeliest(sampling_.top_p * total);

    // In the order of the ids, so that logits which differ by rounding nearly always give the same token.
    if (!std::ranges::is_sorted(candidates_, {}, &Candidate::id)) std::ranges::sort(candidates_, {}, &Candidate::id);
    double left = total * static_cast<double>(RandomSequence(sampling_.seed).branch(draws_++).key() >> 11U) * 0x1p-53;
    for (const Candidate& candidate : candidates_) {
        left -= candidate.score;
        if (left < 0) return candidate.id;
    }
    return std::ranges::max_element(candidates_, less_likely)->id;
}

}  // namespace lamina
