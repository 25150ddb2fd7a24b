#pragma once

#include <lamina/framework/tensor/data_type.h>

#include <memory>
#include <string>

namespace lamina::cuda {

/// CUDA C++ that may include the headers of cuda/device, and the one kernel in it to use.
struct KernelSource {
    std::string text;
    std::string kernel;  ///< An expression, such as "gather<float, 4>". Empty for all that the text instantiates.

    /// Lets quotients and square roots err by 2 units in the last place, which spares them a branch each.
    bool approximates = false;
};

struct Compiled {
    std::string machine_code;
    std::string ptx;
    std::string warnings;
};

/// For `architecture`, such as 90. Needs no GPU. An error carries the compiler's log.
Compiled compile(const KernelSource& source, int architecture);

/// Gets on with what `load_kernel` will need, in another thread. Dropping the last handle waits for that.
[[nodiscard]] std::shared_ptr<const void> start_compiling(const KernelSource& source);

/// A kernel for this process's GPU, compiled or taken from the cache, and loaded once.
const void* load_kernel(const KernelSource& source);

/// What device code calls that type.
const char* device_name(DataType type);

}  // namespace lamina::cuda
