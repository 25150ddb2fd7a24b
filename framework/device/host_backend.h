#pragma once

#include <lamina/framework/device/backend.h>

namespace lamina {

/// The CPU, which every build has.
std::unique_ptr<const Backend> make_host_backend();

}  // namespace lamina
