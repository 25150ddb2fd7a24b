#pragma once

#include <lamina/operators/linear/linear_op.h>

namespace lamina {

/// y = x Wᵀ on the last axis, with W shaped [units, inputs].
class ProductOp final : public LinearOp {
public:
    explicit ProductOp(Index units = 1) : units_(units) {}

    [[nodiscard]] std::string_view type() const override { return "product"; }
    [[nodiscard]] bool is_product() const override { return true; }
    [[nodiscard]] std::vector<TensorSpec> output_specs() const override {
        return {{.shape = input_shape().with_last(units_)}};
    }

protected:
    void fields(Fields& fields) override { fields.required("units", units_, positive_count); }
    [[nodiscard]] Shape weight_shape() const override { return {units_, input_shape().back()}; }
    void run(const LinearPass& pass) const override;

private:
    Index units_;
};

}  // namespace lamina
