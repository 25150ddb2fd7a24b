#pragma once

namespace lamina::cuda {

void register_backend_and_kernels();

}  // namespace lamina::cuda
