#pragma once

#include <lamina/cuda/runtime/handles.h>
#include <lamina/framework/schedule/step.h>

namespace lamina::cuda {

/// Runs steps on a stream that is being captured, and leaves between them only the dependencies that they need.
void capture_overlapping(cudaStream_t stream, std::span<const Step> steps);

}  // namespace lamina::cuda
