#include <lamina/framework/core/parallel.h>
#include <lamina/framework/tensor/eigen.h>
#include <lamina/operators/linear/eigen_product.h>
#include <lamina/operators/recurrent/cell_map.h>
#include <lamina/operators/recurrent/host_recurrence.h>
#include <lamina/operators/recurrent/sequence_lengths.h>

#include <algorithm>
#include <array>

namespace lamina {
namespace {

using Parameter = RecurrentOp::Parameter;

constexpr Index lanes = 16;

/// c = a b, or c += a b, where c is `rows` by `columns`.
template <class T>
struct BlockProduct {
    MatrixBlock<T> a;
    MatrixBlock<T> b;
    MatrixBlock<T> c;
    Index rows;
    Index columns;
    Index depth;
    bool adds = false;
};

template <class T>
struct HostMath {
    using Value = Eigen::Array<T, lanes, 1>;

    static Value tanh(const Value& x) { return x.tanh(); }
    static Value rectified(const Value& x) { return (x < 0).select(0, x); }
    static Value is_positive(const Value& x) { return (x > 0).template cast<T>(); }
};

/// Some neighbouring units of a row that has `units` values for each gate.
template <class T>
struct Lanes {
    using V = HostMath<T>::Value;

    Index first;
    Index units;

    /// Zeros for a null row.
    [[nodiscard]] V read(const T* row, Index gate = 0) const {
        if (row && first + lanes <= units) return Eigen::Map<const V>(row + gate * units + first);
        V values = V::Zero();
        if (row) std::copy_n(row + gate * units + first, units - first, values.data());
        return values;
    }

    void add(T* row, Index gate, const V& values) const { write(row, gate, read(row, gate) + values); }

    void write(T* row, Index gate, const V& values) const {
        if (first + lanes <= units)
            Eigen::Map<V>(row + gate * units + first) = values;
        else
            std::copy_n(values.data(), units - first, row + gate * units + first);
    }
};

/// One direction of the passes. A step's row among the saved slopes first holds the gates' products with the input,
/// then the slopes, and at last the gates' deltas.
template <class T>
class Course {
public:
    Course(const HostRecurrence& pass, Index direction)
        : pass_(pass),
          op_(pass.op),
          direction_(direction),
          units_(op_.units()),
          width_(op_.counts().gates * units_),
          features_(op_.input_shape().back()),
          samples_(pass.inputs[0]->shape[0]),
          steps_(pass.inputs[0]->shape[1]),
          rows_(samples_ * steps_),
          slopes_(part_of(*pass.outputs[RecurrentOp::saved_slopes])),
          states_(part_of(*pass.outputs[RecurrentOp::saved_states])),
          state_deltas_{slopes_.data + op_.counts().deltas() * units_ - width_, slopes_.stride},
          gates_{data_of(pass.outputs[RecurrentOp::working_values]),
                 pass.outputs[RecurrentOp::working_values]->size() / samples_},
          state_{gates_.data + width_, gates_.stride},
          carried_{state_.data + units_, gates_.stride},
          delta_sums_{carried_.data + units_, gates_.stride} {}

    void forward(bool is_training) const {
        multiply_in_parallel({input(), transposed(weight(Parameter::InputWeight)), slopes_, rows_, width_, features_});
        const MatrixBlock<T> output = part_of(*pass_.outputs[0]);
        for_each_turn([&](Index begin, Index end, int turn) {
            if (turn == 0 && pass_.first_position > 0) std::copy_n(cached(-1), 2 * units_, state_.data);
            if (turn > 0 || pass_.first_position > 0)
                multiply({from(state_, begin), transposed(weight(Parameter::StateWeight)), from(gates_, begin),
                          end - begin, width_, units_});
            with_cell([&]<class Cell>(Cell) {
                for (Index sample = begin; sample < end; ++sample) advance<Cell>(sample, turn, output, is_training);
            });
            if (pass_.cache) std::copy_n(state_.data, 2 * units_, cached(turn));
        });
    }

    void backward(const TensorView& output_delta, TensorRef input_delta) const {
        const MatrixBlock<T> arriving = part_of(output_delta);
        for_each_turn([&](Index begin, Index end, int turn) {
            if (turn > 0)
                multiply({from(gates_, begin), weight(Parameter::StateWeight), from(state_, begin), end - begin, units_,
                          width_});
            with_cell([&]<class Cell>(Cell) {
                for (Index sample = begin; sample < end; ++sample) retreat<Cell>(sample, turn, arriving);
            });
        });

        if (!op_.is_frozen()) sum_gradients();
        if (input_delta)
            multiply_in_parallel({slopes_,
                                  weight(Parameter::InputWeight),
                                  {data_of(input_delta), features_},
                                  rows_,
                                  features_,
                                  width_,
                                  direction_ > 0});
    }

private:
    using Math = HostMath<T>;
    using V = Math::Value;

    static T* data_of(TensorRef tensor) { return tensor ? static_cast<T*>(tensor->data) : nullptr; }
    static MatrixBlock<T> transposed(MatrixBlock<T> block) { return {block.data, block.stride, true}; }

    static MatrixBlock<T> from(MatrixBlock<T> block, Index row) {
        return {block.data + row * (block.transposed ? 1 : block.stride), block.stride, block.transposed};
    }

    /// This direction's columns.
    [[nodiscard]] MatrixBlock<T> part_of(const TensorView& tensor) const {
        return {data_of(&tensor) + direction_ * tensor.columns() / op_.directions(), tensor.columns()};
    }

    [[nodiscard]] MatrixBlock<T> input() const { return {data_of(pass_.inputs[0]), features_}; }

    /// The state after a turn, and then what is carried.
    [[nodiscard]] T* cached(int turn) const {
        return data_of(pass_.cache) + (pass_.first_position + turn) * 2 * units_;
    }

    [[nodiscard]] MatrixBlock<T> weight(Parameter which) const {
        const TensorRef tensor = op_.parameter_of(direction_, which);
        return {data_of(tensor), tensor->columns()};
    }

    [[nodiscard]] SequenceWalk walk_of(Index sample) const {
        return {static_cast<int>(steps_), length_of(pass_.inputs, sample), direction_ > 0};
    }

    /// The row of the output, or of its delta, that a step has. Null if it has none.
    [[nodiscard]] T* row_of(MatrixBlock<T> output, Index sample, const SequenceWalk& walk, int step) const {
        if (op_.settings().return_sequences) return from(output, sample * walk.steps + step).data;
        return step == walk.last_step() ? from(output, sample).data : nullptr;
    }

    template <class Action>
    void with_cell(const Action& action) const {
        switch (op_.settings().cell) {
            case RecurrentOp::Cell::Tanh: return action(TanhCell<Math>{});
            case RecurrentOp::Cell::Relu: return action(ReluCell<Math>{});
            case RecurrentOp::Cell::Lstm: return action(LstmCell<Math>{});
            case RecurrentOp::Cell::Gru: return action(GruCell<Math>{});
        }
    }

    template <class Action>
    void for_each_turn(const Action& action) const {
        parallel_for(samples_, steps_ * width_, [&](Index begin, Index end) {
            std::fill(from(gates_, begin).data, from(gates_, end).data, T{});
            for (int turn = 0; turn < steps_; ++turn) action(begin, end, turn);
        });
    }

    static void multiply(const BlockProduct<T>& product) {
        for (Index row = 0; row < product.rows && !product.adds; ++row)
            std::fill_n(from(product.c, row).data, product.columns, T{});
        add_product(product.a, product.b, product.c, product.rows, product.columns, product.depth);
    }

    static void multiply_in_parallel(const BlockProduct<T>& whole) {
        parallel_for(whole.rows, whole.columns * whole.depth / 16, [&](Index begin, Index end) {
            multiply({from(whole.a, begin), whole.b, from(whole.c, begin), end - begin, whole.columns, whole.depth,
                      whole.adds});
        });
    }

    template <class Cell>
    [[gnu::flatten]] void advance(Index sample, int turn, MatrixBlock<T> output, bool is_training) const {
        const SequenceWalk walk = walk_of(sample);
        const int step = walk.step_at(turn);
        T* const saved = from(slopes_, sample * walk.steps + step).data;
        T* const state = from(state_, sample).data;
        T* const carried = from(carried_, sample).data;
        const T* const products = from(gates_, sample).data;
        const T* const input_bias = data_of(op_.parameter_of(direction_, Parameter::InputBias));
        const T* const state_bias = data_of(op_.parameter_of(direction_, Parameter::StateBias));

        if (is_training) std::copy_n(state, units_, from(states_, sample * walk.steps + step).data);
        if (step >= walk.length) std::fill_n(state, units_, T{});
        for (Lanes<T> own{0, units_}; step < walk.length && own.first < units_; own.first += lanes) {
            std::array<V, Cell::gates> x;
            std::array<V, Cell::gates> r;
            std::array<V, Cell::slope_count> slopes;
            for (int gate = 0; gate < Cell::gates; ++gate) {
                x[gate] = own.read(saved, gate) + own.read(input_bias, gate);
                r[gate] = own.read(products, gate) + own.read(state_bias, gate);
            }
            V kept = own.read(carried);
            own.write(state, 0, Cell::advance(x.data(), r.data(), kept, slopes.data()));
            own.write(carried, 0, kept);
            for (int i = 0; is_training && i < Cell::slope_count; ++i) own.write(saved, i, slopes[i]);
        }
        if (T* const result = row_of(output, sample, walk, step)) std::copy_n(state, units_, result);
    }

    template <class Cell>
    [[gnu::flatten]] void retreat(Index sample, int turn, MatrixBlock<T> output_delta) const {
        const SequenceWalk walk = walk_of(sample);
        const int step = walk.step_at(walk.steps - 1 - turn);
        T* const saved = from(slopes_, sample * walk.steps + step).data;
        T* const state_deltas = from(state_deltas_, sample * walk.steps + step).data;
        T* const carried = from(carried_, sample).data;
        T* const sums = from(delta_sums_, sample).data;
        const T* const later = from(state_, sample).data;
        const T* const arriving = row_of(output_delta, sample, walk, step);

        if (step >= walk.length) std::fill(saved, state_deltas + width_, T{});
        for (Lanes<T> own{0, units_}; step < walk.length && own.first < units_; own.first += lanes) {
            std::array<V, Cell::slope_count> slopes;
            std::array<V, Cell::gates> dx;
            std::array<V, Cell::gates> dr;
            for (int i = 0; i < Cell::slope_count; ++i) slopes[i] = own.read(saved, i);
            V kept = own.read(carried);
            Cell::retreat(slopes.data(), own.read(later) + own.read(arriving), kept, dx.data(), dr.data());
            own.write(carried, 0, kept);
            for (int gate = 0; gate < Cell::gates; ++gate) {
                own.write(saved, gate, dx[gate]);
                own.add(sums, gate, dx[gate]);
                if (Cell::has_one_delta) continue;
                own.write(state_deltas, gate, dr[gate]);
                own.add(sums + width_, gate, dr[gate]);
            }
        }
        std::copy_n(state_deltas, width_, from(gates_, sample).data);
    }

    void sum_gradients() const {
        const auto gradient = [&](Parameter which) { return data_of(op_.gradient_of(direction_, which)); };
        multiply_in_parallel(
            {transposed(slopes_), input(), {gradient(Parameter::InputWeight), features_}, width_, features_, rows_});
        multiply_in_parallel(
            {transposed(state_deltas_), states_, {gradient(Parameter::StateWeight), units_}, width_, units_, rows_});
        if (!op_.settings().bias) return;
        sum_over_samples(0, gradient(Parameter::InputBias));
        sum_over_samples(state_deltas_.data - slopes_.data, gradient(Parameter::StateBias));
    }

    void sum_over_samples(Index first, T* gradient) const {
        ArrayMap<T> total(gradient, width_);
        total.setZero();
        for (Index sample = 0; sample < samples_; ++sample)
            total += ArrayMap<T>(from(delta_sums_, sample).data + first, width_);
    }

    const HostRecurrence& pass_;
    const RecurrentOp& op_;
    Index direction_;
    Index units_;
    Index width_;  ///< Of all the gates.
    Index features_;
    Index samples_;
    Index steps_;
    Index rows_;

    // A row for each step of each sample.
    MatrixBlock<T> slopes_;
    MatrixBlock<T> states_;  ///< Before the step.
    MatrixBlock<T> state_deltas_;

    // A row for each sample. In the backward pass these hold deltas.
    MatrixBlock<T> gates_;
    MatrixBlock<T> state_;
    MatrixBlock<T> carried_;
    MatrixBlock<T> delta_sums_;  ///< Over the steps, for the biases.
};

}  // namespace

void HostRecurrence::forward(bool is_training) const {
    for (Index direction = 0; direction < op.directions(); ++direction)
        with_scalar_of(*inputs[0], [&]<class T>(T) { Course<T>(*this, direction).forward(is_training); });
}

void HostRecurrence::backward(const TensorView& output_delta, TensorRef input_delta) const {
    for (Index direction = 0; direction < op.directions(); ++direction)
        with_scalar_of(*inputs[0],
                       [&]<class T>(T) { Course<T>(*this, direction).backward(output_delta, input_delta); });
}

}  // namespace lamina
