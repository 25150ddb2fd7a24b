#pragma once

// Every operation on whole tensors is stated as a Loop, which each device knows how to run.

#include <lamina/framework/tensor/strided/fold_map.h>
#include <lamina/framework/tensor/tensor.h>

#include <array>
#include <span>

namespace lamina::strided {

/// The output, then the inputs.
inline constexpr size_t max_operands = 4;

using Offsets = std::array<Index, max_operands>;

struct Axis {
    Index extent = 1;
    Offsets strides{};  ///< Of each operand, in elements.
};

/// Nested axes, outermost first.
class Nest {
public:
    /// Leaves out an axis of extent 1, and merges one that continues the last in every operand.
    void merge(const Axis& axis);
    void append(const Axis& axis) { axes_.at(rank_++) = axis; }

    /// Takes out an axis.
    Axis remove(size_t position);

    [[nodiscard]] size_t rank() const { return rank_; }
    [[nodiscard]] Index size() const;
    [[nodiscard]] Axis innermost() const { return rank_ == 0 ? Axis{} : axes_[rank_ - 1]; }
    Axis take_innermost() { return rank_ == 0 ? Axis{} : remove(rank_ - 1); }
    [[nodiscard]] const Axis* begin() const { return axes_.data(); }
    [[nodiscard]] const Axis* end() const { return axes_.data() + rank_; }

private:
    std::array<Axis, Shape::max_rank> axes_{};
    size_t rank_ = 0;
};

/// A way of walking a tensor's memory, which is looked up only when the loop runs.
struct Operand {
    TensorRef tensor = nullptr;
    Shape shape{};
    std::array<Index, Shape::max_rank> strides{};
    Index first = 0;

    Operand() = default;
    Operand(TensorRef whole) : Operand(whole, whole->shape) {}
    Operand(TensorRef whole, const Shape& seen_as);

    /// Axis i becomes what was axis `axes[i]`. Throws unless that is a permutation.
    [[nodiscard]] Operand permuted(std::span<const size_t> axes) const;

    /// `count` entries of an axis, from `start` on.
    [[nodiscard]] Operand narrowed(size_t axis, Index start, Index count) const;
};

/// What operands of both shapes stretch to, matching axes from the last. Throws if there is no such shape.
Shape broadcast(const Shape& a, const Shape& b);

/// output = formula(inputs) + beta * output, with the inputs broadcast. With a fold, the output may be the smaller.
class Loop {
public:
    /// Throws unless the shapes fit together.
    Loop(Formula formula, const Operand& output, std::initializer_list<Operand> inputs, const Constants& constants = {},
         Fold fold = Fold::None);

    /// Adds a second output, which is just like the third input and is not folded. It gets the formula with the first
    /// two inputs exchanged, so that one pass gives both deltas of a symmetric operation.
    void mirror_into(TensorRef tensor) { mirror_ = tensor; }
    [[nodiscard]] TensorRef mirror() const { return mirror_; }

    [[nodiscard]] Formula formula() const { return formula_; }
    [[nodiscard]] Fold fold() const { return fold_; }
    [[nodiscard]] const Constants& constants() const { return constants_; }
    [[nodiscard]] bool blends() const { return constants_.beta.wide != 0; }

    /// The axes along which the output advances, and those that are folded.
    [[nodiscard]] const Nest& kept() const { return kept_; }
    [[nodiscard]] const Nest& folded() const { return folded_; }

    /// Whether neighbours in the inputs' memory go to one output, rather than to neighbouring outputs.
    [[nodiscard]] bool folds_innermost() const { return folds_innermost_; }

    [[nodiscard]] std::span<const TensorRef> tensors() const { return {tensors_.data(), operand_count_}; }
    [[nodiscard]] DataType type(size_t operand) const { return tensors_[operand]->type; }
    [[nodiscard]] std::byte* data(size_t operand) const {
        return static_cast<std::byte*>(tensors_[operand]->data) + first_bytes_[operand];
    }

    /// What the arithmetic is done in: F32, F64, I64 or U64, whichever holds all the operands' values.
    [[nodiscard]] DataType arithmetic_type() const;

    /// Whether elements move bit for bit.
    [[nodiscard]] bool only_moves() const;

    /// For a transposition, which needs tiles: the kept axis along which the input is dense, though the output is not.
    /// Otherwise the rank.
    [[nodiscard]] size_t crossing_axis() const;

private:
    Formula formula_;
    Fold fold_;
    Constants constants_;
    Nest kept_;
    Nest folded_;
    bool folds_innermost_ = false;
    size_t operand_count_;
    std::array<TensorRef, max_operands> tensors_{};
    Offsets first_bytes_{};
    TensorRef mirror_ = nullptr;
};

/// Runs a loop over users' tensors on their device. Throws if they are on several, or overlap other than element for
/// element.
void run(const Loop& loop);

/// The same for several loops on one device, none of them empty. Those that share a tensor write different parts of it.
void run_together(std::span<const Loop> loops);

/// Throws if matching the tensors' axes in order would take the channels of one for positions of the other.
void require_one_layout(const TensorView& a, const TensorView& b);

}  // namespace lamina::strided

namespace lamina {

/// A device's way to run loops, in order with `copy`.
class TensorEngine {
public:
    TensorEngine() = default;
    virtual ~TensorEngine() = default;
    TensorEngine(const TensorEngine&) = delete;
    TensorEngine& operator=(const TensorEngine&) = delete;

    /// The loop's output is not empty.
    virtual void run(const strided::Loop& loop) const = 0;

    /// For a device that can save launches.
    virtual void run_together(std::span<const strided::Loop> loops) const {
        for (const strided::Loop& loop : loops) run(loop);
    }
};

}  // namespace lamina
