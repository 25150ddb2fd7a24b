#include <lamina/cpu/builtins.h>
#include <lamina/cpu/convolution/kernels.h>
#include <lamina/cpu/product/kernels.h>
#include <lamina/cpu/sequence/kernels.h>

namespace lamina::cpu {

void register_kernels() {
    register_attention();
    register_convolution();
    register_cross_entropy();
    register_layer_norm();
    register_matmul();
    register_max_pool();
    register_product();
    register_recurrence();
}

}  // namespace lamina::cpu
