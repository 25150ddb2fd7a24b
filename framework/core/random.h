#pragma once

// Counter-based random numbers. The GPU compiles this file too, so both devices draw the same values.

namespace lamina {

/// One of many independent sequences, any element of which can be computed directly.
class RandomSequence {
public:
    explicit constexpr RandomSequence(unsigned long long seed) : key_(mix(seed)) {}

    /// An independent sequence for each `label`.
    [[nodiscard]] constexpr RandomSequence branch(unsigned long long label) const {
        return RandomSequence(key_ + mix(~label));
    }

    /// A seed for something else.
    [[nodiscard]] constexpr unsigned long long key() const { return key_; }

    /// At `position + lane`, where the position is a multiple of a pack's size. Its lanes then share some of the work.
    [[nodiscard]] constexpr unsigned bits(unsigned position, unsigned char lane = 0) const {
        const unsigned keyed = folded(position ^ static_cast<unsigned>(key_)) ^ lane;
        return scramble(folded(scramble(keyed) + static_cast<unsigned>(key_ >> 32U)));
    }

    /// In [0, 1), on a grid of 2^24 values.
    [[nodiscard]] constexpr float uniform(unsigned position, unsigned char lane = 0) const {
        return static_cast<float>(static_cast<int>(bits(position, lane) >> 8U)) * 0x1p-24F;
    }

private:
    // The output function of SplitMix64.
    static constexpr unsigned long long mix(unsigned long long x) {
        x += 0x9e3779b97f4a7c15ULL;
        x = (x ^ (x >> 30U)) * 0xbf58476d1ce4e5b9ULL;
        x = (x ^ (x >> 27U)) * 0x94d049bb133111ebULL;
        return x ^ (x >> 31U);
    }

    static constexpr unsigned folded(unsigned x) { return x ^ (x >> 16U); }

    // After `folded`, the finaliser of MurmurHash3. It needs only 32-bit products, which vectorise.
    static constexpr unsigned scramble(unsigned x) {
        x *= 0x85ebca6bU;
        return folded((x ^ (x >> 13U)) * 0xc2b2ae35U);
    }

    unsigned long long key_;
};

}  // namespace lamina
