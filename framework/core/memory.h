#pragma once

#include <lamina/framework/core/index.h>

namespace lamina {

/// The bytes of the machine's memory or, in a container or a batch job, of its limit.
Index usable_memory();

/// How many more bytes this process can use now without being killed.
Index free_memory();

}  // namespace lamina
