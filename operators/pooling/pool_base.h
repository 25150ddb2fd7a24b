#pragma once

#include <lamina/framework/operator/operator.h>
#include <lamina/operators/pooling/pool_method.h>
#include <lamina/operators/window/window.h>

namespace lamina {

/// How a window and its one pooled value make each other.
struct PoolRule {
    PoolMethod method = PoolMethod::Max;
    bool count_padding = true;
    PoolNan nan = PoolNan::Propagate;

    [[nodiscard]] bool is_max() const { return method == PoolMethod::Max; }
};

inline void method_field(Fields& fields, PoolMethod& method) { fields.choice("method", method, {"max", "average"}); }
inline void nan_field(Fields& fields, PoolNan& nan) { fields.choice("nan", nan, {"propagate", "ignore"}); }

/// What pooling and reverse pooling share: two passes between an image and its pooled form, of which each takes one
/// forward and the other backward. The geometry's input is always the image.
///
/// A window's winner is the number of one of its taps.
class PoolBase : public Operator {
public:
    [[nodiscard]] const PoolRule& rule() const { return rule_; }
    [[nodiscard]] const WindowGeometry& geometry() const { return geometry_; }
    [[nodiscard]] Element winner_type() const { return geometry_.taps() <= 256 ? Element::UInt8 : Element::Int32; }
    [[nodiscard]] bool keeps_samples_apart(bool /*is_training*/) const override { return true; }

    /// Whether the image is the output, and the winners are given.
    [[nodiscard]] virtual bool reverses() const = 0;

protected:
    explicit PoolBase(const PoolRule& rule) : rule_(rule) {}

    PoolRule& mutable_rule() { return rule_; }

    /// Throws unless every window is dense and holds some of the image.
    void set_geometry(const WindowGeometry& geometry);

    /// Writes each window's average, or its maximum and winner. In reverse, it writes the value at the given winner.
    /// An average has no `winners`.
    void reduce(const TensorView& image, const TensorView& pooled, TensorRef winners) const;

    /// Writes the sum of the shares that a cell has in averages, or of the values that it won. In reverse, a cell that
    /// won several values takes the last.
    void spread(const TensorView& image, const TensorView& pooled, TensorRef winners) const;

private:
    PoolRule rule_;
    WindowGeometry geometry_;
};

}  // namespace lamina
