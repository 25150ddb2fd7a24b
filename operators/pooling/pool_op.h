#pragma once

#include <lamina/framework/operator/operator.h>
#include <lamina/operators/pooling/pool_method.h>
#include <lamina/operators/window/window.h>

namespace lamina {

/// Max or average pooling of channels-last images.
///
/// A maximum ignores padding and is NaN if its window holds one. Its gradient goes to the window's first maximum, or
/// its last NaN. The second output holds those winners, as row-major positions within the window.
class PoolOp : public Operator {
public:
    using Method = PoolMethod;

    PoolOp() = default;
    PoolOp(Method method, Window window, bool count_padding = true)
        : method_(method), window_(std::move(window)), count_padding_(count_padding) {}

    void set(Index input_h, Index input_w, Index input_c, Index pool_h, Index pool_w, Index row_stride,
             Index column_stride, Index padding_h, Index padding_w, Method method);

    [[nodiscard]] Method method() const { return method_; }
    [[nodiscard]] bool counts_padding() const { return count_padding_; }
    [[nodiscard]] const WindowGeometry& geometry() const { return geometry_; }

    [[nodiscard]] std::string_view type() const override { return "pool"; }
    [[nodiscard]] std::vector<TensorSpec> output_specs() const override;
    [[nodiscard]] BackwardReads backward_reads() const override { return {.inputs = false, .output = false}; }

    void forward_propagate(ForwardPropagation& forward, size_t layer, bool is_training) const override;
    void back_propagate(ForwardPropagation& forward, BackPropagation& backward, size_t layer) const override;

protected:
    void fields(Fields& fields) override;
    void configure() override;

    void method_field(Fields& fields) { fields.choice("method", method_, {"max", "average"}); }
    void set_geometry(const WindowGeometry& geometry) { geometry_ = geometry; }

private:
    Method method_ = Method::Max;
    Window window_;
    bool count_padding_ = true;
    WindowGeometry geometry_;
};

/// Pooling with one window over all the positions of a sample, which leaves only the channels.
class GlobalPoolOp final : public PoolOp {
public:
    explicit GlobalPoolOp(Method method = Method::Average) : PoolOp(method, {}) {}

    [[nodiscard]] std::string_view type() const override { return "global_pool"; }
    [[nodiscard]] std::vector<TensorSpec> output_specs() const override;

protected:
    void fields(Fields& fields) override { method_field(fields); }
    void configure() override;
};

}  // namespace lamina
