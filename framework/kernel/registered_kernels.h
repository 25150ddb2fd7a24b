#pragma once

#include <lamina/framework/core/execution.h>

#include <string>
#include <vector>

namespace lamina {

struct RegisteredKernel {
    std::string name;
    Device device;  ///< Auto for one that serves every device.
};

/// Lamina's and the user's, in the order of registration.
std::vector<RegisteredKernel> registered_kernels();

}  // namespace lamina
