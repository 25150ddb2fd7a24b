#include <lamina/cpu/builtins.h>

namespace lamina::cpu {

void register_kernels() {}

}  // namespace lamina::cpu
