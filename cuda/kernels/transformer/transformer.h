#pragma once

// The GPU kernels of transformers, and their sources, which the tests compile without a GPU.

#include <lamina/cuda/runtime/launch.h>
#include <lamina/operators/transformer/attention_map.h>

namespace lamina {
class LayerNormOp;
struct SweepProgram;
}  // namespace lamina

namespace lamina::cuda {

/// One of the three kernels of attention.cuh for a problem, tiled for a GPU.
class AttentionLaunch {
public:
    enum class Pass : std::uint8_t { Forward, QueryDeltas, KeyDeltas };

    struct Problem {
        AttentionMap map;
        Precision precision = Precision::Bf16;
        bool has_lengths = false;
        bool is_cached = false;
    };

    /// Throws if the heads are too wide for the shared memory.
    AttentionLaunch(const Problem& problem, Pass pass, int architecture, Index most_shared_bytes);

    [[nodiscard]] KernelSource source() const;
    [[nodiscard]] Launch launch(Index samples, const LateBytes& tensors) const;

private:
    [[nodiscard]] Index shared_bytes() const;

    Problem problem_;
    Pass pass_;
    DataType type_;
    bool uses_groups_ = false;
    Index warps_ = 4;
    Index passing_ = 64;
    Index width_ = 0;
    Index slices_ = 1;
};

KernelSource layer_norm_source(const LayerNormOp& op, DataType type);

/// The kernel for the input's delta, which `result` stands for in the epilogue, and the one that ends its sums.
std::array<KernelSource, 2> layer_norm_delta_sources(const LayerNormOp& op, TensorRef result,
                                                     const SweepProgram& epilogue);

/// A kernel of embedding.cuh that takes a type, its lanes and a width, for runs of so many elements.
KernelSource table_source(std::string_view function, DataType type, Index elements);

void register_attention();
void register_layer_norm();

/// And positions.
void register_embedding();

}  // namespace lamina::cuda
