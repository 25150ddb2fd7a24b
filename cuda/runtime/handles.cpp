#include <lamina/cuda/runtime/handles.h>
#include <lamina/framework/core/fail.h>

#include <array>

namespace lamina::cuda {
namespace {

[[noreturn]] void report(std::string_view library, std::string_view cause, bool unsupported,
                         std::source_location where) {
    const std::string_view file = where.file_name();
    const std::string message =
        fmt::format("{} failed: {} ({}:{})", library, cause, file.substr(file.rfind('/') + 1), where.line());
    if (unsupported) throw Unsupported(message);
    throw Error(message);
}

}  // namespace

void check(cudaError_t status, std::source_location where) {
    if (status == cudaSuccess) return;
    std::ignore = cudaGetLastError();  // Clears it, so that a later call does not take it for its own.
    report("CUDA", cudaGetErrorString(status), false, where);
}

void check(cublasStatus_t status, std::source_location where) {
    if (status != CUBLAS_STATUS_SUCCESS)
        report("cuBLASLt", cublasLtGetStatusString(status), status == CUBLAS_STATUS_NOT_SUPPORTED, where);
}

void check(cudnnStatus_t status, std::source_location where) {
    if (status == CUDNN_STATUS_SUCCESS) return;
    std::array<char, 512> detail{};
    cudnnGetLastErrorString(detail.data(), detail.size());
    report("cuDNN", fmt::format("{} {}", cudnnGetErrorString(status), detail.data()),
           CUDNN_STATUS_CATEGORY(status) == CUDNN_STATUS_NOT_SUPPORTED, where);
}

}  // namespace lamina::cuda
