#pragma once

#include <lamina/framework/device/backend.h>

namespace lamina::cuda {

inline constexpr int hopper = 90;

/// The first GPU that CUDA_VISIBLE_DEVICES leaves or, under mpirun, the one for this rank.
struct Gpu {
    std::string name{};
    int architecture = 0;  ///< Such as 90.
    int multiprocessors = 0;
    int most_shared_bytes = 0;  ///< For one block.
    std::string obstacle{};     ///< Why it cannot be used; empty if it can.
};

const Gpu& gpu();

std::unique_ptr<const Backend> make_backend();

}  // namespace lamina::cuda
