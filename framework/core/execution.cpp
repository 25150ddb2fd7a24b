#include <lamina/framework/core/execution.h>
#include <lamina/framework/core/fail.h>
#include <lamina/framework/core/host_features.h>
#include <lamina/framework/core/parallel.h>
#include <lamina/framework/device/backend.h>

#include <array>

namespace lamina {

Execution Execution::resolved() const {
    constexpr int max_threads = 4096;
    if (threads < 0 || threads > max_threads)
        fail("threads must be from 0 (all cores) to {}, not {}", max_threads, threads);

    const bool needs_cpu = precision == Precision::Fp64 || kernels == Kernels::Reference;
    const bool needs_gpu = precision == Precision::Tf32 || precision == Precision::Fp16;

    Execution result = *this;
    if (device == Device::Auto)
        result.device = !needs_cpu && Backend::why_unavailable(Device::Cuda).empty() ? Device::Cuda : Device::Cpu;
    Backend::of(result.device);

    const bool on_gpu = result.device == Device::Cuda;
    if (needs_cpu && on_gpu) fail("fp64 and the reference kernels exist only on the CPU; choose that device");
    if (needs_gpu && !on_gpu) fail("precision {} needs a GPU; use fp32 or bf16 on the CPU", to_string(precision));
    if (precision == Precision::Auto) result.precision = on_gpu ? Precision::Tf32 : Precision::Fp32;
    if (precision == Precision::Bf16 && !on_gpu && !host_features().bf16) result.precision = Precision::Fp32;
    if (threads == 0) result.threads = default_thread_count();
    return result;
}

std::string_view to_string(Device device) { return std::array{"auto", "cpu", "cuda"}.at(static_cast<size_t>(device)); }

std::string_view to_string(Precision precision) {
    return std::array{"auto", "fp64", "fp32", "tf32", "bf16", "fp16"}.at(static_cast<size_t>(precision));
}

std::string_view to_string(Kernels kernels) {
    return std::array{"auto", "library", "reference"}.at(static_cast<size_t>(kernels));
}

}  // namespace lamina
