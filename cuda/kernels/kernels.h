#pragma once

// Lamina's own GPU kernels. Their device code is in ../device.

#include <lamina/framework/device/backend.h>
#include <lamina/framework/device/context.h>

namespace lamina::cuda {

class CudaContext;

Step make_gather_step(const CudaContext& context, const Gather& gather);
Step make_sweep_step(const CudaContext& context, const SweepProgram& program);

const TensorEngine& loop_engine();

/// Whether this GPU and precision allow Lamina's product on the tensor cores.
bool has_own_product(const Execution& execution);

void register_loops();
void register_rearrangements();
void register_pool();
void register_product();
void register_pooled_chain();
void register_direct_convolution();
void register_grouped_convolution();
void register_softmax();
void register_cross_entropy();
void register_narrow_product();

}  // namespace lamina::cuda
