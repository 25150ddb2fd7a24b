#include <lamina/cpu/onednn/builtins.h>
#include <lamina/cpu/onednn/kernels.h>

namespace lamina::cpu {

void register_onednn_kernels() {
    register_onednn_convolution();
    register_onednn_product();
}

}  // namespace lamina::cpu
