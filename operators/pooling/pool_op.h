#pragma once

#include <lamina/operators/pooling/pool_base.h>

namespace lamina {

/// Max or average pooling of channels-last sequences, images or volumes.
///
/// A maximum ignores padding and, by default, is NaN if its window holds one. Its gradient goes to the window's first
/// maximum, or its last NaN. The second output holds those winners, as row-major positions within the window.
class PoolOp : public PoolBase {
public:
    using Method = PoolMethod;

    explicit PoolOp(const PoolRule& rule = {}, Window window = {}) : PoolBase(rule), window_(std::move(window)) {}

    void set(Index input_h, Index input_w, Index input_c, Index pool_h, Index pool_w, Index row_stride,
             Index column_stride, Index padding_h, Index padding_w, Method method);

    [[nodiscard]] Method method() const { return rule().method; }

    [[nodiscard]] std::string_view type() const override { return "pool"; }
    [[nodiscard]] bool reverses() const final { return false; }
    [[nodiscard]] std::vector<TensorSpec> output_specs() const override;
    [[nodiscard]] BackwardReads backward_reads() const override { return {.inputs = false, .output = false}; }
    [[nodiscard]] std::string_view causal_setting() const override;

    void forward_propagate(ForwardPropagation& forward, size_t layer, bool is_training) const override;
    void back_propagate(ForwardPropagation& forward, BackPropagation& backward, size_t layer) const override;

protected:
    void fields(Fields& fields) override;
    void configure() override;

private:
    [[nodiscard]] TensorRef winners(const ForwardPropagation& forward, size_t layer) const;

    Window window_;
};

/// Pooling to a given size, with windows that share out the input.
class AdaptivePoolOp final : public PoolOp {
public:
    explicit AdaptivePoolOp(const PoolRule& rule = {}, Axes size = 1, Index rank = 2)
        : PoolOp(rule), size_(std::move(size)), rank_(rank) {}

    [[nodiscard]] std::string_view type() const override { return "adaptive_pool"; }

protected:
    void fields(Fields& fields) override;
    void configure() override;

private:
    Axes size_;
    Index rank_;
};

/// Pooling with one window over all the positions of a sample, which leaves only the channels.
class GlobalPoolOp final : public PoolOp {
public:
    explicit GlobalPoolOp(const PoolRule& rule = {Method::Average}) : PoolOp(rule) {}

    [[nodiscard]] std::string_view type() const override { return "global_pool"; }
    [[nodiscard]] std::vector<TensorSpec> output_specs() const override;

protected:
    void fields(Fields& fields) override;
    void configure() override;
};

}  // namespace lamina
