#pragma once

#include <lamina/cuda/kernels/dense_network.h>
#include <lamina/cuda/runtime/cuda_backend.h>

namespace lamina::cuda {

/// How cuda/device/dense_training.cuh spreads a network's step over a GPU. Its terms are those of dense_exchange.cuh.
struct DenseLayout {
    /// Where a layer's share of the exchange starts.
    struct Place {
        Index forward = 0;
        Index backward = 0;
        Index activations = 0;
        Index deltas = 0;
        Index sums = 0;
        Index first_job = 0;
    };

    struct Vector {
        Index units;
        Index parameter;
        Index sums;
        Index first_job;
    };

    static constexpr Index warps = block_size / 32;
    static constexpr Index fragment_bytes = 512;

    /// Empty if the network does not fit, or if its products would be faster one at a time on the whole GPU.
    static std::optional<DenseLayout> of(const DenseNetwork& network, const Gpu& gpu);

    Index groups_in_slice = 1;
    Index slices = 0;
    Index groups = 0;
    Index row_blocks = 0;
    Index blocks = 0;

    Index slots = 0;
    Index slot_fragments = 0;
    Index shared_bytes = 0;

    /// A job's patch of weights, in tiles.
    struct Patch {
        Index units = 1;
        Index inputs = 1;
    } patch{};
    Index job_depth = 0;     ///< How many fragments of each tile a warp reads at once.
    Index vector_depth = 0;  ///< The same for slices of sums.
    Index matrix_jobs = 0;
    Index jobs = 0;

    std::vector<Place> places{};
    std::vector<Vector> vectors{};
    Index fragments = 0;
    Index tiles = 0;
    Index summed_units = 0;
};

/// Needs no GPU.
KernelSource dense_training_source(const DenseNetwork& network, const DenseLayout& layout);

}  // namespace lamina::cuda
