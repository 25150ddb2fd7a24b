#pragma once

#include <lamina/framework/device/gather.h>
#include <lamina/framework/schedule/schedule.h>

namespace lamina {

Step make_host_gather_step(const Gather& gather);

}  // namespace lamina
