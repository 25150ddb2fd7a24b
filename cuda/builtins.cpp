#include <lamina/cuda/builtins.h>
#include <lamina/cuda/kernels/dense_kernels.h>
#include <lamina/cuda/kernels/group_norm_kernel.h>
#include <lamina/cuda/kernels/kernels.h>
#include <lamina/cuda/kernels/recurrent/kernels.h>
#include <lamina/cuda/kernels/transformer/transformer.h>
#include <lamina/cuda/libraries/libraries.h>
#include <lamina/cuda/runtime/cuda_backend.h>

namespace lamina::cuda {

void register_backend_and_kernels() {
    register_backend(Device::Cuda, make_backend());

    register_cudnn_convolution();
    register_cublas_product();
    register_cudnn_pool();
    register_cudnn_batch_norm();
    register_cudnn_pointwise();
    register_cudnn_softmax();

    register_pool();
    register_product();
    register_pooled_chain();
    register_direct_convolution();
    register_grouped_convolution();
    register_softmax();
    register_cross_entropy();
    register_narrow_product();
    register_group_norm();
    register_layer_norm();
    register_embedding();
    register_attention();
    register_recurrent();
    register_sequence_pool();
    register_rearrangements();
    register_loops();
    register_dense_inference();
    register_dense_training();
}

}  // namespace lamina::cuda
