#pragma once

#include <lamina/framework/tensor/tensor.h>

#include <string>

namespace lamina::cuda {

/// How the threads of a RowTeam, in cuda/device/row_team.cuh, share the rows of a matrix.
class RowTeam {
public:
    explicit RowTeam(const TensorView& matrix);

    /// Its type in device code.
    [[nodiscard]] std::string name() const;
    [[nodiscard]] Index blocks_for(Index rows) const;

private:
    Index lanes_;
    Index width_;
    Index turns_;
};

}  // namespace lamina::cuda
