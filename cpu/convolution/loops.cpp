#include <lamina/cpu/convolution/compiled_loops.h>
#include <lamina/framework/core/host_features.h>

namespace lamina::cpu {

const ConvolutionLoops& convolution_loops() {
#ifdef __x86_64__
    if (host_features().avx512) return avx512_convolution_loops;
#endif
    return compiled_convolution_loops;
}

}  // namespace lamina::cpu
