#pragma once

#include <lamina/framework/operator/operator.h>

namespace lamina {

/// What a position does to its row of a sequence, as told by its row of a table.
class PositionOp : public Operator {
public:
    [[nodiscard]] BackwardReads backward_reads() const final { return {.inputs = false, .output = false}; }
    [[nodiscard]] std::optional<Index> cached_width() const final { return 0; }
    [[nodiscard]] bool keeps_samples_apart(bool /*is_training*/) const override { return true; }

    /// On the host, in fp64. Empty if the table is the parameter.
    [[nodiscard]] const Tensor& fixed_table() const { return fixed_table_; }

protected:
    void configure() override;

    /// Fills the table with the sine and the cosine of each position's angles, so many columns apart.
    void tabulate(Index width, double base, Index between_sines, Index to_cosine);

private:
    Tensor fixed_table_;
};

/// Adds the table, which is learned, or else sinusoidal.
class AddPositionsOp final : public PositionOp {
public:
    enum class Table : std::uint8_t { Learned, Sinusoidal };

    /// `scale` is the deviation of the first weights, or the base of the wavelengths.
    explicit AddPositionsOp(Table table = Table::Learned, double scale = 1) : table_(table), scale_(scale) {}

    [[nodiscard]] bool is_learned() const { return table_ == Table::Learned; }

    [[nodiscard]] std::string_view type() const override { return "positions"; }
    [[nodiscard]] std::vector<TensorSpec> parameter_specs() const override;

    void set_parameters_random(std::uint64_t seed) override;
    void set_parameters_glorot(std::uint64_t seed) override { set_parameters_random(seed); }
    void forward_propagate(ForwardPropagation& forward, size_t layer, bool is_training) const override;
    void back_propagate(ForwardPropagation& forward, BackPropagation& backward, size_t layer) const override;

protected:
    void fields(Fields& fields) override;
    void configure() override;

private:
    Table table_;
    double scale_;
};

/// In each of the first `heads` heads of a row, turns features i and i + head_size / 2 by the angle
/// position / base^(2i / head_size). The table has the sines, and then the cosines.
class RotaryOp final : public PositionOp {
public:
    explicit RotaryOp(Index heads = 1, Index head_size = 2, double base = 10000)
        : heads_(heads), head_size_(head_size), base_(base) {}

    [[nodiscard]] Index heads() const { return heads_; }
    [[nodiscard]] Index head_size() const { return head_size_; }

    [[nodiscard]] std::string_view type() const override { return "rotary"; }

    void forward_propagate(ForwardPropagation& forward, size_t layer, bool is_training) const override;
    void back_propagate(ForwardPropagation& forward, BackPropagation& backward, size_t layer) const override;

protected:
    void fields(Fields& fields) override;
    void configure() override;

private:
    void turn(const TensorView& source, const TensorView& destination, Index first_position, double sense) const;

    Index heads_;
    Index head_size_;
    double base_;
};

/// Throws unless the shape is [positions, features].
void require_sequence(const Shape& shape);

}  // namespace lamina
