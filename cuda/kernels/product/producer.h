#pragma once

#include <lamina/cuda/kernels/product/walk.h>
#include <lamina/framework/schedule/producer.h>

namespace lamina::cuda {

/// Launches the kernel of cuda/device/product.cuh.
class ProductProducer final : public Producer {
public:
    struct Operands {
        PitchedRows source;
        PitchedRows weights;
        bool transposed_weights;  ///< Whether they are [depth, taps, columns]. Only 16-bit types may be.
        TensorRef result;
    };

    ProductProducer(const CudaContext& context, const ImplicitProduct& product, const Operands& operands)
        : context_(context), product_(product), operands_(operands) {}

    [[nodiscard]] TensorRef result() const override { return operands_.result; }
    [[nodiscard]] std::vector<TensorRef> operands() const override {
        return {operands_.source.tensor, operands_.weights.tensor};
    }

    [[nodiscard]] bool accepts(const SweepProgram& epilogue) const override;
    [[nodiscard]] Step make_step(Schedule& schedule, const SweepProgram& epilogue) const override;

private:
    [[nodiscard]] LateBytes map_of_source(const ProductTiling& tiling) const;
    [[nodiscard]] LateBytes map_of_weights(const ProductTiling& tiling) const;

    const CudaContext& context_;
    ImplicitProduct product_;
    Operands operands_;
};

}  // namespace lamina::cuda
