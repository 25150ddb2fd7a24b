#pragma once

// Who attends to whom, and where their values lie. The GPU compiles this file too.

#include <lamina/framework/core/random.h>

namespace lamina {

struct AttentionMap {
    /// The queries, the keys or the values: `pitch` elements from one position to the next, and their first head at
    /// column `first`.
    struct Columns {
        int first = 0;
        int pitch = 0;
    };

    // For each sample.
    int queries = 0;
    int keys = 0;

    int heads = 0;
    int key_heads = 0;
    int head_size = 0;
    Columns query{};
    Columns key{};
    Columns value{};
    bool causal = false;
    float dropout = 0;

    [[nodiscard]] constexpr int group_size() const { return heads / key_heads; }
    [[nodiscard]] constexpr Columns output() const { return {0, heads * head_size}; }

    /// Where one head begins in a sample that has so many positions.
    [[nodiscard]] constexpr int start(Columns columns, int positions, int sample, int head) const {
        return sample * positions * columns.pitch + columns.first + head * head_size;
    }

    /// How many keys a sample has, given a length that may not have been checked.
    [[nodiscard]] constexpr int clamped(int length) const {
        if (length < 0) return 0;
        return length < keys ? length : keys;
    }

    /// How many of a sample's `length` keys the query at that position sees. They are the first ones.
    [[nodiscard]] constexpr int visible(int position, int length) const {
        return causal && position < length ? position + 1 : length;
    }

    /// Dropout's numbers for one head, from the workspace's seed and counter.
    [[nodiscard]] constexpr RandomSequence draws(unsigned long long seed, unsigned long long counter, unsigned label,
                                                 int sample, int head) const {
        return RandomSequence(seed).branch(counter).branch(label).branch(sample * heads + head);
    }

    /// What dropout multiplies a weight by.
    [[nodiscard]] constexpr float kept(const RandomSequence& draws, unsigned query_row, unsigned key_row) const {
        return draws.uniform(query_row * keys + key_row) < dropout ? 0 : 1 / (1 - dropout);
    }
};

}  // namespace lamina
