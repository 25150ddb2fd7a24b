#include <lamina/cpu/convolution/packed_filters.h>

#include <algorithm>

namespace lamina::cpu {
namespace {

void pack_all(const PackedFilters::Pack& pack, const std::vector<Index>& starts, Word* packed) {
    parallel_for(std::ssize(starts) - 1, starts[1], [&](Index begin, Index end) {
        for (Index block = begin; block < end; ++block) pack(block, packed + starts[block]);
    });
}

}  // namespace

PackedFilters::PackedFilters(const Convolution& convolution, const Layout& layout, const Shares& shares,
                             Scratch& scratch)
    : pack_(layout.pack), packs_late_(packs_late(convolution, shares)) {
    for (const Index words : layout.block_words) starts_.push_back(starts_.back() + words);
    if (convolution.kept)
        kept_ = convolution.kept->find(
            convolution.filters.weight, layout.name, std::max<Index>(starts_.back(), 1) * Index{sizeof(Word)},
            [pack = pack_, starts = starts_](void* memory) { pack_all(pack, starts, static_cast<Word*>(memory)); });
    else if (packs_late_)
        buffer_ = scratch.reserve(std::ranges::max(layout.block_words), shares.parts());
    else
        buffer_ = scratch.reserve(starts_.back());
}

const Word* PackedFilters::prepare(float* scratch) const {
    if (kept_) return static_cast<const Word*>(kept_->data());
    if (packs_late_) return nullptr;
    pack_all(pack_, starts_, buffer_.in(scratch));
    return buffer_.in(scratch);
}

const Word* PackedFilters::block(const Word* prepared, Index number, float* scratch, Index part) const {
    if (!packs_late_) return prepared + starts_[number];
    pack_(number, buffer_.in(scratch, part));
    return buffer_.in(scratch, part);
}

std::span<const Word> PackedFilters::upcoming(const Word* prepared, Index number) const {
    if (!are_cold() || number + 2 >= std::ssize(starts_)) return {};
    return {prepared + starts_[number + 1], prepared + starts_[number + 2]};
}

}  // namespace lamina::cpu
