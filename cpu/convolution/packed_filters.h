#pragma once

#include <lamina/cpu/convolution/convolution.h>
#include <lamina/cpu/convolution/method.h>
#include <lamina/cpu/convolution/shares.h>
#include <lamina/framework/operator/derived_weights.h>

namespace lamina::cpu {

/// Weights in the layout of a method, as blocks that each fit in cache.
///
/// Inference keeps them until they change. Training packs them at each step: all at once, or if a thread uses a block
/// only once, just before it does, so that they never reach memory.
class PackedFilters {
public:
    /// Writes one block. It must hold all that it needs by value.
    using Pack = std::function<void(Index block, Word* packed)>;

    struct Layout {
        std::string name;
        std::vector<Index> block_words;
        Pack pack;
    };

    PackedFilters(const Convolution& convolution, const Layout& layout, const Shares& shares, Scratch& scratch);

    static bool packs_late(const Convolution& convolution, const Shares& shares) {
        return !convolution.kept && shares.have_one_band();
    }

    /// Whether blocks are packed long before their use, and too many to stay in a core's cache.
    [[nodiscard]] bool are_cold() const {
        return !packs_late_ && outgrows_core(2 * starts_.back() * Index{sizeof(Word)});
    }

    /// Once a run. The other calls take what it gives.
    [[nodiscard]] const Word* prepare(float* scratch) const;

    [[nodiscard]] const Word* block(const Word* prepared, Index number, float* scratch, Index part) const;

    /// The block after that one, if they are cold.
    [[nodiscard]] std::span<const Word> upcoming(const Word* prepared, Index number) const;

private:
    std::vector<Index> starts_{0};
    Pack pack_;
    bool packs_late_;
    std::shared_ptr<DerivedWeights::Copy> kept_;
    Scratch::Buffer buffer_;
};

}  // namespace lamina::cpu
