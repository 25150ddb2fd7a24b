#include <lamina/cpu/convolution/compiled_loops.h>

namespace lamina::cpu {

constinit const ConvolutionLoops avx512_convolution_loops = compiled_convolution_loops;

}  // namespace lamina::cpu
