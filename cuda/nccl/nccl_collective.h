#pragma once

namespace lamina::cuda {

/// Registers the GPU's collective. NCCL is not loaded before ranks train together.
void register_nccl();

}  // namespace lamina::cuda
