#include <lamina/framework/formula/host_machine.h>

namespace lamina {

void run_steps_with_avx512(std::span<const HostRoutine::Step> steps, HostRoutine::Range& range) {
    run_steps<float>(steps, range);
}

}  // namespace lamina
