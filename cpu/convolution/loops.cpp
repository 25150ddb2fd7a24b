#include <lamina/cpu/convolution/vector_loops.h>
#include <lamina/framework/core/host_features.h>

namespace lamina::cpu {

const Loops& loops() {
#ifdef __x86_64__
    if (host_features().avx512) return avx512_loops;
#endif
    return vector_loops;
}

}  // namespace lamina::cpu
