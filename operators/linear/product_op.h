#pragma once

#include <lamina/operators/linear/linear_op.h>
#include <lamina/operators/linear/parameter_style.h>

namespace lamina {

/// y = x Wᵀ on the last axis, with W shaped [units, inputs].
class ProductOp final : public LinearOp {
public:
    explicit ProductOp(Index units = 1, ParameterStyle style = {}) : units_(units), style_(std::move(style)) {}

    [[nodiscard]] std::string_view type() const override { return "product"; }
    [[nodiscard]] bool is_product() const override { return true; }
    [[nodiscard]] std::vector<TensorSpec> output_specs() const override {
        return {{.shape = input_shape().with_last(units_)}};
    }
    [[nodiscard]] std::vector<TensorSpec> parameter_specs() const override {
        return {style_.applied_to(LinearOp::parameter_specs().front())};
    }
    [[nodiscard]] std::optional<Index> cached_width() const override { return 0; }

protected:
    void fields(Fields& fields) override { fields.required("units", units_, positive_count); }
    [[nodiscard]] Shape weight_shape() const override { return {units_, input_shape().back()}; }
    void run(const LinearPass& pass) const override;

private:
    Index units_;
    ParameterStyle style_;
};

}  // namespace lamina
