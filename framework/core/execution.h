#pragma once

#include <cstdint>
#include <string_view>

namespace lamina {

enum class Device : std::uint8_t { Auto, Cpu, Cuda };

enum class Precision : std::uint8_t {
    Auto,  ///< Fp32 on the CPU, Tf32 on the GPU.
    Fp64,  ///< CPU only; for gradient checks.
    Fp32,
    Tf32,  ///< GPU only.
    Bf16,  ///< Weights, sums and optimizer state stay in fp32; on the CPU, all but the operands of products.
    Fp16,  ///< GPU only. Like Bf16, with loss scaling.
};

enum class Kernels : std::uint8_t {
    Auto,       ///< The fastest, fused where possible.
    Library,    ///< No fusion, and Lamina's kernels only where no library has the operation.
    Reference,  ///< Each operator's own Eigen code. CPU only.
};

/// Where and how a network computes.
struct Execution {
    Device device = Device::Auto;
    Precision precision = Precision::Auto;
    Kernels kernels = Kernels::Auto;
    int threads = 0;      ///< CPU threads for each workspace; 0 means all cores.
    bool tune = true;     ///< Time the GPU libraries' algorithms instead of taking their first suggestion.
    bool poison = false;  ///< Fill dead tensors with NaN, to expose a kernel that reads what it did not declare.

    /// The same bits from every run on one kind of GPU, at some cost in speed. The CPU always gives them.
    bool deterministic = false;

    /// The same with every automatic choice made. Throws if this machine or build cannot do it.
    [[nodiscard]] Execution resolved() const;
};

std::string_view to_string(Device device);
std::string_view to_string(Precision precision);
std::string_view to_string(Kernels kernels);

}  // namespace lamina
