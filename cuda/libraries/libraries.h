#pragma once

// Kernels that call cuBLASLt or cuDNN.

namespace lamina::cuda {

void register_cublas_product();
void register_cudnn_batch_norm();
void register_cudnn_convolution();
void register_cudnn_pointwise();
void register_cudnn_pool();
void register_cudnn_softmax();

}  // namespace lamina::cuda
