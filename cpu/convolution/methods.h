#pragma once

// The ways to compute a convolution's pixels, and its gradient. A cost is infinite where the method does not apply.

#include <lamina/cpu/convolution/convolution.h>
#include <lamina/cpu/convolution/method.h>

namespace lamina::cpu {

/// For any convolution.
std::unique_ptr<Method> direct_pixels(const Convolution& convolution, const SweepProgram& epilogue);
std::unique_ptr<Method> direct_gradient(const Convolution& convolution);

/// For groups that give as many channels as they take, and of which a vector holds several.
bool is_depthwise(const Convolution& convolution);
std::unique_ptr<Method> depthwise_pixels(const Convolution& convolution, const SweepProgram& epilogue);
std::unique_ptr<Method> depthwise_gradient(const Convolution& convolution);

/// For dense windows of 3x3 or more at a stride of 1.
double winograd_cost(const Convolution& convolution);
std::unique_ptr<Method> winograd_pixels(const Convolution& convolution, const SweepProgram& epilogue);
std::unique_ptr<Method> winograd_gradient(const Convolution& convolution);

/// For a result whose channels would leave most of a vector empty.
double narrow_result_cost(const Convolution& convolution);
std::unique_ptr<Method> narrow_result_pixels(const Convolution& convolution, const SweepProgram& epilogue);

/// For a source of few channels, as a first layer has.
bool has_narrow_source(const Convolution& convolution);
std::unique_ptr<Method> narrow_source_gradient(const Convolution& convolution);

}  // namespace lamina::cpu
