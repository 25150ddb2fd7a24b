#pragma once

#include <lamina/operators/linear/linear_op.h>
#include <lamina/operators/window/window.h>

namespace lamina {

/// 2-D convolution of channels-last images. In memory the weight is [filters, height, width, channels / groups].
class ConvolutionOp final : public LinearOp {
public:
    explicit ConvolutionOp(Index filters = 1, Window window = {}, Index groups = 1)
        : filters_(filters), window_(std::move(window)), groups_(groups) {}

    [[nodiscard]] Index groups() const { return groups_; }
    [[nodiscard]] const WindowGeometry& geometry() const { return geometry_; }

    [[nodiscard]] std::string_view type() const override { return "convolution"; }
    [[nodiscard]] std::vector<TensorSpec> output_specs() const override;
    [[nodiscard]] std::vector<TensorSpec> parameter_specs() const override;
    [[nodiscard]] bool is_product() const override;

protected:
    void fields(Fields& fields) override;
    void configure() override;
    [[nodiscard]] Shape weight_shape() const override;
    void run(const LinearPass& pass) const override;

private:
    Index filters_;
    Window window_;
    Index groups_;
    WindowGeometry geometry_;
};

}  // namespace lamina
