#include <lamina/cuda/runtime/imports.h>

namespace lamina::cuda {

constexpr SharedLibrary runtime_library{LAMINA_CUDART};
constexpr SharedLibrary nvrtc_library{LAMINA_NVRTC};
constexpr SharedLibrary cublas_library{LAMINA_CUBLASLT};
constexpr SharedLibrary cudnn_library{LAMINA_CUDNN};

}  // namespace lamina::cuda
