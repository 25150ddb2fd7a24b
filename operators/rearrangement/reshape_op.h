#pragma once

#include <lamina/framework/operator/operator.h>

namespace lamina {

/// Gives each sample another shape, and leaves its elements in the order of memory.
class ReshapeOp final : public Operator {
public:
    /// Stands for the one extent that follows from the others.
    static constexpr Index inferred = -1;
    static constexpr Range extent_range{.low = inferred, .high = max_elements};

    /// By default, flattens.
    explicit ReshapeOp(Axes extents = inferred) : extents_(std::move(extents)) {}

    /// Registers the kernel that reshapes with no copy, on any device.
    static void register_view_kernel();

    [[nodiscard]] std::string_view type() const override { return "reshape"; }
    [[nodiscard]] bool keeps_samples_apart(bool /*is_training*/) const override { return true; }
    [[nodiscard]] std::vector<TensorSpec> output_specs() const override { return {{.shape = shape_}}; }
    [[nodiscard]] BackwardReads backward_reads() const override { return {.inputs = false, .output = false}; }

    void forward_propagate(ForwardPropagation& forward, size_t layer, bool is_training) const override;
    void back_propagate(ForwardPropagation& forward, BackPropagation& backward, size_t layer) const override;

protected:
    void fields(Fields& fields) override { fields.required("shape", extents_, extent_range); }
    void configure() override;

private:
    Axes extents_;
    Shape shape_;
};

}  // namespace lamina
