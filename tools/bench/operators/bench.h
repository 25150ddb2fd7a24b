#pragma once

#include <lamina/framework/core/execution.h>
#include <lamina/framework/tensor/tensor.h>

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

namespace lamina::bench {

/// Times the cases whose names contain any of some texts. It announces each in a line of JSON. Then it reads numbers of
/// calls, and answers each with the seconds that they took, until it reads 0.
class Bench {
public:
    Bench(const Execution& execution, std::vector<std::string> wanted)
        : execution_(execution), wanted_(std::move(wanted)) {}

    [[nodiscard]] const Execution& execution() const { return execution_; }
    [[nodiscard]] DataType type() const {
        return execution_.precision == Precision::Bf16 ? DataType::BF16 : DataType::F32;
    }
    [[nodiscard]] bool wants(const std::string& name) const;

    /// Of the bench's type and device, with values from `low` to 1.
    [[nodiscard]] Tensor tensor(const Shape& shape, double low = -1);

    /// `bytes` is the least that the operation must move.
    void time(const std::string& name, Index bytes, const std::function<void()>& operation) const;

private:
    Execution execution_;
    std::vector<std::string> wanted_;
    std::uint64_t seed_ = 0;
};

// torch_operations.py has the same cases in PyTorch.
void time_layers(Bench& bench, const std::filesystem::path& cases);
void time_tensors(Bench& bench);
void time_losses(Bench& bench);
void time_optimizers(Bench& bench);

/// Lets bare calls of cuDNN's "graph" or "legacy" interface do all max pooling from now on.
void pool_with_cudnn(const std::string& interface);

}  // namespace lamina::bench
