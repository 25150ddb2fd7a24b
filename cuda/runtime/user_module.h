#pragma once

#include <lamina/cuda/runtime/compiler.h>
#include <lamina/framework/device/loaded_module.h>

namespace lamina::cuda {

/// The user's source after the preamble, with its own line numbers.
KernelSource user_source(const std::string& source);

std::shared_ptr<const LoadedModule> load_user_module(const std::string& source);

}  // namespace lamina::cuda
