#pragma once

#include <lamina/framework/core/index.h>

namespace lamina {

class Collective;

/// The samples that one plan computes, of a batch that several share.
///
/// A portion without samples still has to take part in every sum. Its plan computes one stand-in, and adds zeros.
struct Portion {
    Index whole = 0;  ///< The batch's size; 0 if the plan has all of it.
    Index first = 0;
    Index samples = 0;

    Collective* collective = nullptr;  ///< Adds up what the ranks find in training.
    bool shares_statistics = false;    ///< Whether batch norm measures the whole batch.

    /// One of `parts` portions, of which the first ones are larger by a sample if need be.
    static Portion of(Index whole, Index part, Index parts) {
        const Index least = whole / parts;
        const Index larger = whole % parts;
        return {whole, part * least + (part < larger ? part : larger), least + (part < larger ? 1 : 0)};
    }

    [[nodiscard]] bool is_idle() const { return whole > 0 && samples == 0; }

    /// How many samples its plan computes.
    [[nodiscard]] Index planned() const { return samples > 0 ? samples : 1; }

    // Of elements, rows or anything else that the plan has `count` of: how many the batch has, and how many come first.
    [[nodiscard]] Index in_whole(Index count) const { return whole > 0 ? count * whole / planned() : count; }
    [[nodiscard]] Index before(Index count) const { return count * first / planned(); }

    bool operator==(const Portion&) const = default;
};

}  // namespace lamina
