#include <lamina/framework/core/fail.h>
#include <lamina/framework/core/parallel.h>
#include <lamina/framework/workspace/sequence_cache.h>
#include <lamina/operators/transformer/embedding_op.h>
#include <lamina/operators/transformer/position_ops.h>

#include <algorithm>
#include <cmath>

namespace lamina {
namespace {

template <class T, class Entry>
void add_table(const TensorView& input, const Entry* table, const TensorView& output) {
    const Index size = input.shape.without_first().size();
    const T* x = input.values<T>().data();
    T* y = output.values<T>().data();
    parallel_for(input.shape[0], size, [&](Index begin, Index end) {
        for (Index sample = begin; sample < end; ++sample)
            for (Index i = 0; i < size; ++i) y[sample * size + i] = x[sample * size + i] + static_cast<T>(table[i]);
    });
}

}  // namespace

void require_sequence(const Shape& shape) {
    if (shape.rank() != 2) fail("takes a sequence shaped [positions, features], not {}", to_string(shape));
}

void PositionOp::configure() {
    require_inputs(1);
    require_sequence(input_shape());
}

void PositionOp::tabulate(Index width, double base, Index between_sines, Index to_cosine) {
    fixed_table_ = Tensor::zeros({input_shape()[0], width}, DataType::F64);
    const std::span table = fixed_table_.values<double>();
    for (Index i = 0; 2 * i < width; ++i) {
        const double frequency = std::pow(base, -2 * static_cast<double>(i) / static_cast<double>(width));
        const Index column = i * between_sines;
        for (Index position = 0; position < input_shape()[0]; ++position) {
            const double angle = static_cast<double>(position) * frequency;
            table[position * width + column] = std::sin(angle);
            if (column + to_cosine < width) table[position * width + column + to_cosine] = std::cos(angle);
        }
    }
}

void AddPositionsOp::fields(Fields& fields) {
    fields.choice("table", table_, {"learned", "sinusoidal"});
    fields.required("scale", scale_, non_negative);
}

void AddPositionsOp::configure() {
    PositionOp::configure();
    if (!is_learned()) tabulate(input_shape().back(), scale_, 2, 1);
}

std::vector<TensorSpec> AddPositionsOp::parameter_specs() const {
    if (!is_learned()) return {};
    return {{"weight", input_shape(), Element::Wide}};
}

void AddPositionsOp::set_parameters_random(std::uint64_t seed) {
    if (is_learned()) set_parameter(0, normal_rows(input_shape(), seed, scale_));
}

void AddPositionsOp::forward_propagate(ForwardPropagation& forward, size_t layer, bool /*is_training*/) const {
    const TensorView& input = get_input(forward, layer);
    const TensorView& table = is_learned() ? parameter(0) : fixed_table();
    with_scalar_of(input, [&]<class T>(T) {
        with_scalar_of(table, [&]<class Entry>(Entry) {
            add_table<T>(input, &table.values<Entry>()[first_position(forward) * input.columns()],
                         get_output(forward, layer));
        });
    });
}

void AddPositionsOp::back_propagate(ForwardPropagation& /*forward*/, BackPropagation& backward, size_t layer) const {
    const TensorView& delta = get_output_delta(backward, layer);
    if (const TensorView& input_delta = get_input_delta(backward, layer); !input_delta.empty())
        copy(delta, input_delta);
    if (!is_learned() || is_frozen()) return;
    with_scalar_of(delta, [&]<class T>(T) {
        const std::span sums = gradient(0).values<T>();
        const std::span terms = delta.values<T>();
        parallel_for(std::ssize(sums), delta.shape[0], [&](Index begin, Index end) {
            std::fill(sums.begin() + begin, sums.begin() + end, T{});
            for (Index first = 0; first < delta.size(); first += std::ssize(sums))
                for (Index i = begin; i < end; ++i) sums[i] += terms[first + i];
        });
    });
}

void RotaryOp::fields(Fields& fields) {
    fields.required("heads", heads_, positive_count);
    fields.required("head_size", head_size_, positive_count);
    fields.required("base", base_, {.low = 1});
}

void RotaryOp::configure() {
    PositionOp::configure();
    if (head_size_ % 2 != 0) fail("rotary positions need an even head size, not {}", head_size_);
    if (input_shape().back() % head_size_ != 0 || input_shape().back() < heads_ * head_size_)
        fail("{} features do not make {} or more heads of {}", input_shape().back(), heads_, head_size_);
    tabulate(head_size_, base_, 1, head_size_ / 2);
}

void RotaryOp::turn(const TensorView& source, const TensorView& destination, Index first_position, double sense) const {
    const Index half = head_size_ / 2;
    const Index width = source.columns();
    with_scalar_of(source, [&]<class T>(T) {
        parallel_for(source.rows(), width, [&](Index begin, Index end) {
            for (Index row = begin; row < end; ++row) {
                const T* x = &source.values<T>()[row * width];
                T* y = &destination.values<T>()[row * width];
                const double* sines =
                    &fixed_table().values<double>()[(first_position + row % source.shape[1]) * head_size_];
                for (Index first = 0; first < heads_ * head_size_; first += head_size_)
                    for (Index i = 0; i < half; ++i) {
                        const auto sine = static_cast<T>(sense * sines[i]);
                        const auto cosine = static_cast<T>(sines[half + i]);
                        y[first + i] = x[first + i] * cosine - x[first + half + i] * sine;
                        y[first + half + i] = x[first + half + i] * cosine + x[first + i] * sine;
                    }
                std::copy(x + heads_ * head_size_, x + width, y + heads_ * head_size_);
            }
        });
    });
}

void RotaryOp::forward_propagate(ForwardPropagation& forward, size_t layer, bool /*is_training*/) const {
    turn(get_input(forward, layer), get_output(forward, layer), first_position(forward), 1);
}

void RotaryOp::back_propagate(ForwardPropagation& /*forward*/, BackPropagation& backward, size_t layer) const {
    if (const TensorView& input_delta = get_input_delta(backward, layer); !input_delta.empty())
        turn(get_output_delta(backward, layer), input_delta, 0, -1);
}

}  // namespace lamina
