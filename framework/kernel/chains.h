#pragma once

#include <lamina/framework/kernel/kernel.h>

#include <span>

namespace lamina {

/// Whether a value may stay inside a kernel that also takes its only reader.
using CanFuse = std::function<bool(TensorRef value, const Node& reader)>;

/// A kernel for the first of some nodes, and for as many of the next as it can take.
using KernelFor = std::function<std::unique_ptr<Kernel>(const std::vector<Node>& chain)>;

/// Gives every node a kernel, and returns those in the order in which they run. Each is offered the longest chain of
/// unclaimed nodes in which every one is the only reader of the one before.
std::vector<std::unique_ptr<Kernel>> cover_with_kernels(std::span<const Node> nodes, const CanFuse& can_fuse,
                                                        const KernelFor& kernel_for);

}  // namespace lamina
