#include <lamina/cpu/convolution/vector_loops.h>

namespace lamina::cpu {

constinit const Loops avx512_loops = vector_loops;

}  // namespace lamina::cpu
