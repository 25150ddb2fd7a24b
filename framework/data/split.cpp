#include <lamina/framework/core/fail.h>
#include <lamina/framework/core/random.h>
#include <lamina/framework/data/split.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

namespace lamina {
namespace {

/// The samples of each class in a random order, or all as one class.
std::vector<Samples> shuffled_classes(Samples samples, const Splitter& splitter) {
    shuffle(samples, splitter.seed);
    if (splitter.classes.empty()) return {std::move(samples)};
    std::map<std::int32_t, Samples> by_class;
    for (const std::int32_t sample : samples) by_class[splitter.classes.at(sample)].push_back(sample);
    std::vector<Samples> classes;
    classes.reserve(by_class.size());
    for (auto& [number, members] : by_class) classes.push_back(std::move(members));
    return classes;
}

Split all_but(const Samples& samples, const Samples& held_out) {
    std::vector<bool> is_held_out(std::ranges::max(samples) + 1);
    for (const std::int32_t sample : held_out) is_held_out[sample] = true;
    Split split;
    for (const std::int32_t sample : samples)
        (is_held_out[sample] ? split.validation : split.training).push_back(sample);
    return split;
}

Split in_time(const Samples& samples, Index first, Index end, Index overlap) {
    if (first <= overlap) fail("{} samples are too few to validate on later ones than are trained on", samples.size());
    return {{samples.begin(), samples.begin() + first - overlap}, {samples.begin() + first, samples.begin() + end}};
}

}  // namespace

Samples in_order(Index count) {
    Samples order(count);
    std::iota(order.begin(), order.end(), 0);
    return order;
}

void shuffle(std::span<std::int32_t> order, std::uint64_t seed) {
    const std::uint64_t key = RandomSequence(seed).key();
    for (size_t left = order.size(); left > 1; --left) {
        // The top of a 96-bit product, which takes far less time than a remainder.
        const std::uint64_t bits = RandomSequence(key + left * 0x9e3779b97f4a7c15ULL).key();
        const std::uint64_t chosen = ((bits >> 32U) * left + ((bits & 0xffffffffU) * left >> 32U)) >> 32U;
        std::swap(order[left - 1], order[chosen]);
    }
}

void check_samples(std::span<const std::int32_t> samples, Index size) {
    for (const std::int32_t sample : samples)
        if (sample < 0 || sample >= size) fail("there is no sample {} among {}, counting from 0", sample, size);
}

Split Splitter::hold_out(Samples samples, double share) const {
    if (share < 0 || share >= 1 || std::isnan(share))
        fail("the share to hold out must be at least 0 and below 1, not {}", share);
    if (share == 0) return {std::move(samples)};
    const Index size = std::ssize(samples);
    if (size < 2) fail("one sample cannot be split for validation; set the validation split to 0");
    const Index count = std::clamp<Index>(std::llround(share * static_cast<double>(size)), 1, size - 1);
    if (in_time_order) return in_time(samples, size - count, size, overlap);

    // Rounding the running total, not each class's part, keeps the sum right.
    Samples held_out;
    Index seen = 0;
    for (const Samples& members : shuffled_classes(samples, *this)) {
        seen += std::ssize(members);
        const Index due = (seen * count + size / 2) / size - std::ssize(held_out);
        held_out.insert(held_out.end(), members.end() - std::min(due, std::ssize(members) - 1), members.end());
    }
    return held_out.empty() ? Splitter{seed}.hold_out(std::move(samples), share) : all_but(samples, held_out);
}

Split Splitter::fold(const Samples& samples, Index fold, Index folds) const {
    const Index size = std::ssize(samples);
    const Index blocks = folds + Index{in_time_order};
    if (folds < 2 || blocks > size)
        fail("{} samples cannot make {} folds; take at least 2, and fewer than there are samples", size, folds);
    if (fold < 0 || fold >= folds) fail("there is no fold {} among {}, counting from 0", fold, folds);
    if (in_time_order) return in_time(samples, size * (fold + 1) / blocks, size * (fold + 2) / blocks, overlap);

    Samples held_out;
    Index dealt = 0;
    for (const Samples& members : shuffled_classes(samples, *this))
        for (const std::int32_t sample : members)
            if (dealt++ % folds == fold) held_out.push_back(sample);
    return all_but(samples, held_out);
}

}  // namespace lamina
