#pragma once

#include <lamina/operators/linear/linear_op.h>
#include <lamina/operators/window/window.h>

namespace lamina {

/// Convolution of channels-last sequences, images or volumes. In memory the weight is
/// [filters, the window's sides, channels / groups].
class ConvolutionOp : public LinearOp {
public:
    explicit ConvolutionOp(Index filters = 1, Window window = {}, Index groups = 1)
        : filters_(filters), window_(std::move(window)), groups_(groups) {}

    [[nodiscard]] Index groups() const { return groups_; }
    [[nodiscard]] const WindowGeometry& geometry() const { return geometry_; }

    [[nodiscard]] std::string_view type() const override { return "convolution"; }
    [[nodiscard]] std::vector<TensorSpec> output_specs() const override;
    [[nodiscard]] std::vector<TensorSpec> parameter_specs() const override;
    [[nodiscard]] bool is_product() const override;
    [[nodiscard]] std::string_view causal_setting() const override;

protected:
    void fields(Fields& fields) override;
    void configure() final;
    [[nodiscard]] virtual WindowGeometry lay(const Window& window) const { return window.over(input_shape()); }
    [[nodiscard]] Shape weight_shape() const override;
    void run(const LinearPass& pass) const override;

private:
    Index filters_;
    Window window_;
    Index groups_;
    WindowGeometry geometry_;
};

/// The transpose of the convolution that would turn this operator's output into its input. The geometry and the weight
/// are that convolution's, so in memory the weight is [channels, the window's sides, filters / groups].
class TransposedConvolutionOp final : public ConvolutionOp {
public:
    explicit TransposedConvolutionOp(Index filters = 1, Window window = {}, Index groups = 1, Axes output_padding = 0)
        : ConvolutionOp(filters, std::move(window), groups), output_padding_(std::move(output_padding)) {}

    [[nodiscard]] std::string_view type() const override { return "transposed_convolution"; }
    [[nodiscard]] bool is_transposed() const override { return true; }

protected:
    void fields(Fields& fields) override;
    [[nodiscard]] WindowGeometry lay(const Window& window) const override {
        return window.giving_with_extra(input_shape(), output_padding_);
    }

private:
    Axes output_padding_;
};

}  // namespace lamina
