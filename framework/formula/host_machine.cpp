#include <lamina/framework/core/host_features.h>
#include <lamina/framework/formula/host_machine.h>

namespace lamina {

template <class T>
void HostRoutine::run(Range range) const {
    if (steps_.empty()) return;
#ifdef __x86_64__
    static const bool is_wide = std::is_same_v<T, float> && host_features().avx512;
    if (is_wide) {
        run_steps_with_avx512(steps_, range);
        return;
    }
#endif
    run_steps<T>(steps_, range);
}

template void HostRoutine::run<float>(Range) const;
template void HostRoutine::run<double>(Range) const;

}  // namespace lamina
