#pragma once

#include <lamina/framework/core/index.h>

#include <cstdint>
#include <span>
#include <vector>

namespace lamina {

/// Numbers of samples, from 0.
using Samples = std::vector<std::int32_t>;

/// 0, 1, ..., count - 1.
Samples in_order(Index count);

/// The same for a seed on every platform.
void shuffle(std::span<std::int32_t> order, std::uint64_t seed);

/// Throws unless data of that size have all of them.
void check_samples(std::span<const std::int32_t> samples, Index size);

/// Both parts are in the data's order.
struct Split {
    Samples training;
    Samples validation{};
};

/// How samples are divided. By default, at random.
struct Splitter {
    std::uint64_t seed = 0;
    std::vector<std::int32_t> classes{};  ///< Of each sample of the data. With them, all parts get the same mix.
    bool in_time_order = false;           ///< Makes validation follow training,
    Index overlap = 0;                    ///< and leaves out this many samples between them.

    /// Holds out a share of `samples`: at least one unless the share is 0, and never the whole of a class.
    [[nodiscard]] Split hold_out(Samples samples, double share) const;

    /// One of `folds` splits, which hold out each sample once. In time order, the samples form one more block than
    /// there are folds, and each but the first is held out from those before it.
    [[nodiscard]] Split fold(const Samples& samples, Index fold, Index folds) const;
};

}  // namespace lamina
