#include <lamina/cpu/builtins.h>
#include <lamina/cpu/product/kernel.h>

namespace lamina::cpu {

void register_kernels() { register_product(); }

}  // namespace lamina::cpu
