
#include <lamina/cuda/kernels/kernels.h>
#include <lamina/cuda/kernels/rearrangements.h>

namespace lamina::cuda {

void register_rearrangements() {
    register_concat();
    register_index_map();
    register_byte_swap();
}

}  // namespace lamina::cuda
