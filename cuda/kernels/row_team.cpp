#include <lamina/cuda/kernels/row_team.h>
#include <lamina/cuda/kernels/sizes.h>
#include <lamina/cuda/runtime/launch.h>

#include <fmt/format.h>

#include <algorithm>

namespace lamina::cuda {

RowTeam::RowTeam(const TensorView& matrix) : lanes_(lanes_for(matrix.type, matrix.columns())) {
    // A thread holds up to 64 bytes, and a team reads whole cache lines if the row has them.
    const Index packs = matrix.columns() / lanes_;
    const Index most_turns = std::min<Index>(64 / (lanes_ * size_of(matrix.type)), 16);
    const Index wanted = std::max(divide_up(packs, most_turns), std::min<Index>(packs, 8));
    width_ = std::min(power_of_two_from(wanted), block_size);
    turns_ = wanted <= block_size ? divide_up(packs, width_) : 0;
}

std::string RowTeam::name() const { return fmt::format("RowTeam<{}, {}, {}>", width_, lanes_, turns_); }

Index RowTeam::blocks_for(Index rows) const { return divide_up(rows, block_size / width_); }

}  // namespace lamina::cuda
