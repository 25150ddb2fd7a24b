#include "support/device.h"

#include <lamina/framework/core/fail.h>

namespace lamina::test {

Execution execution() { return {.device = device(), .precision = Precision::Fp32, .tune = false, .poison = true}; }

std::vector<Execution> all_executions() {
    const bool on_gpu = device() == Device::Cuda;
    std::vector<Execution> executions;
    const auto add = [&](Precision precision, Kernels kernels) {
        executions.push_back(execution());
        executions.back().precision = precision;
        executions.back().kernels = kernels;
    };
    for (const Kernels kernels : {Kernels::Auto, Kernels::Library}) {
        add(Precision::Fp32, kernels);
        add(on_gpu ? Precision::Tf32 : Precision::Fp64, kernels);
        if (on_gpu || kernels == Kernels::Auto) add(Precision::Bf16, kernels);
        if (on_gpu) add(Precision::Fp16, kernels);
    }
    if (on_gpu) return executions;
    add(Precision::Fp32, Kernels::Reference);
    // Kernels divide their work in ways that a machine with few cores would otherwise never try.
    add(Precision::Fp32, Kernels::Auto);
    executions.back().threads = 7;
    return executions;
}

std::string describe(const Execution& execution) {
    return fmt::format("{} {} {}, threads {}", to_string(execution.device), to_string(execution.precision),
                       to_string(execution.kernels), execution.threads);
}

}  // namespace lamina::test
