#include <lamina/cpu/builtins.h>
#include <lamina/cpu/product/kernel.h>
#include <lamina/cpu/product/matmul_kernel.h>
#include <lamina/cpu/sequence/kernels.h>

namespace lamina::cpu {

void register_kernels() {
    register_product();
    register_matmul();
    register_attention();
    register_cross_entropy();
    register_layer_norm();
    register_recurrence();
}

}  // namespace lamina::cpu
