#include <lamina/cpu/builtins.h>
#include <lamina/cpu/kernels.h>

namespace lamina::cpu {

void register_kernels() {
    register_convolution();
    register_product();
    register_recurrent();
}

}  // namespace lamina::cpu
