#include <lamina/framework/core/parallel.h>
#include <lamina/framework/tensor/eigen.h>
#include <lamina/operators/pooling/pool_op.h>

#include <limits>

namespace lamina {
namespace {

/// The part of the input that one output pixel pools. Offsets are in elements, to the pixel's first channel.
class Patch {
public:
    Patch(const PoolOp& op, Index sample, int row, int column)
        : geometry_(op.geometry()),
          channels_(op.input_shape().back()),
          row_(row),
          column_(column),
          rows_(geometry_.rows.taps(row)),
          columns_(geometry_.columns.taps(column)),
          output_(((sample * geometry_.rows.output + row) * geometry_.columns.output + column) * channels_),
          corner_((sample * geometry_.rows.input + geometry_.rows.start(row)) * geometry_.columns.input +
                  geometry_.columns.start(column)) {}

    [[nodiscard]] Index channels() const { return channels_; }
    [[nodiscard]] Index output() const { return output_; }
    [[nodiscard]] int first_tap() const { return rows_.begin * geometry_.columns.size + columns_.begin; }

    [[nodiscard]] int divisor(bool count_padding) const {
        return geometry_.rows.divisor(row_, count_padding) * geometry_.columns.divisor(column_, count_padding);
    }

    /// Calls `visit(tap, input offset)` in row-major order.
    template <class Visit>
    void for_each_tap(const Visit& visit) const {
        for (int i = rows_.begin; i < rows_.end; ++i)
            for (int j = columns_.begin; j < columns_.end; ++j)
                visit(i * geometry_.columns.size + j, (corner_ + Index{i} * geometry_.columns.input + j) * channels_);
    }

private:
    const WindowGeometry& geometry_;
    Index channels_;
    int row_;
    int column_;
    Interval rows_;
    Interval columns_;
    Index output_;
    Index corner_;
};

/// Calls `visit.operator()<width>(first channel)` on blocks that are as wide as vector registers allow.
template <class T, int width = Eigen::internal::packet_traits<T>::size, class Visit>
void for_each_block(Index channels, const Visit& visit, Index first = 0) {
    for (; first + width <= channels; first += width) visit.template operator()<width>(first);
    if constexpr (width > 1) for_each_block<T, (width > 4 ? 4 : 1)>(channels, visit, first);
}

template <class T, int width>
using Block = Eigen::Array<T, width, 1>;

template <int width, class T>
Eigen::Map<Block<T, width>> block_at(T* values) {
    return Eigen::Map<Block<T, width>>(values);
}

template <class T>
void average(const Patch& patch, T* x, T* y, bool count_padding) {
    const auto divisor = static_cast<T>(patch.divisor(count_padding));
    for_each_block<T>(patch.channels(), [&]<int width>(Index channel) {
        Block<T, width> total = Block<T, width>::Zero();
        patch.for_each_tap([&](int, Index input) { total += block_at<width>(x + input + channel); });
        block_at<width>(y + patch.output() + channel) = total / divisor;
    });
}

template <class T>
void spread_average(const Patch& patch, T* dx, T* dy, bool count_padding) {
    const auto divisor = static_cast<T>(patch.divisor(count_padding));
    for_each_block<T>(patch.channels(), [&]<int width>(Index channel) {
        const Block<T, width> share = block_at<width>(dy + patch.output() + channel) / divisor;
        patch.for_each_tap([&](int, Index input) { block_at<width>(dx + input + channel) += share; });
    });
}

// Eigen does not vectorise its select, so maxima use the compiler's own vectors.
template <class T, int width>
struct Lanes {
    using Values [[gnu::vector_size(sizeof(T) * width), gnu::aligned(1), gnu::may_alias]] = T;

    static Values& at(T* values) { return *reinterpret_cast<Values*>(values); }
};

/// The integers that a comparison of T gives.
template <class T, int width>
using Taps = Lanes<std::conditional_t<sizeof(T) == 8, std::int64_t, std::int32_t>, width>::Values;

template <class T, class Winner>
void maximum(const Patch& patch, T* x, T* y, Winner* winners) {
    for_each_block<T>(patch.channels(), [&]<int width>(Index channel) {
        using L = Lanes<T, width>;
        using W = Lanes<Winner, width>;
        auto best = typename L::Values{} - std::numeric_limits<T>::infinity();
        auto winner = Taps<T, width>{} + patch.first_tap();
        patch.for_each_tap([&](int tap, Index input) {
            const typename L::Values value = L::at(x + input + channel);
            const auto wins = (value > best) | (value != value);  // NOLINT(misc-redundant-expression): NaN.
            best = wins ? value : best;
            winner = wins ? Taps<T, width>{} + tap : winner;
        });
        L::at(y + patch.output() + channel) = best;
        W::at(winners + patch.output() + channel) = __builtin_convertvector(winner, typename W::Values);
    });
}

template <class T, class Winner>
void route_to_winners(const Patch& patch, T* dx, T* dy, Winner* winners) {
    for_each_block<T>(patch.channels(), [&]<int width>(Index channel) {
        using L = Lanes<T, width>;
        const typename L::Values delta = L::at(dy + patch.output() + channel);
        const auto winner =
            __builtin_convertvector(Lanes<Winner, width>::at(winners + patch.output() + channel), Taps<T, width>);
        patch.for_each_tap(
            [&](int tap, Index input) { L::at(dx + input + channel) += winner == tap ? delta : typename L::Values{}; });
    });
}

template <class Action>
void with_winners(const TensorView& winners, const Action& action) {
    if (winners.type == DataType::U8)
        action(winners.values<std::uint8_t>().data());
    else
        action(winners.values<std::int32_t>().data());
}

}  // namespace

void PoolOp::forward_propagate(ForwardPropagation& forward, size_t layer, bool /*is_training*/) const {
    const TensorView& input = get_input(forward, layer);
    const Index rows = geometry_.rows.output;
    const auto for_each_patch = [&](const auto& pool) {
        parallel_for(input.shape[0] * rows, input_shape().size() / rows, [&](Index begin, Index end) {
            for (Index row = begin; row < end; ++row)
                for (int column = 0; column < geometry_.columns.output; ++column)
                    pool(Patch(*this, row / rows, static_cast<int>(row % rows), column));
        });
    };

    with_scalar_of(input, [&]<class T>(T) {
        T* x = input.values<T>().data();
        T* y = get_output(forward, layer).values<T>().data();
        if (method_ == Method::Average) {
            for_each_patch([&](const Patch& patch) { average(patch, x, y, count_padding_); });
            return;
        }
        with_winners(get_output(forward, layer, 1), [&](auto* winners) {
            for_each_patch([&](const Patch& patch) { maximum(patch, x, y, winners); });
        });
    });
}

void PoolOp::back_propagate(ForwardPropagation& forward, BackPropagation& backward, size_t layer) const {
    const TensorView& input_delta = get_input_delta(backward, layer);
    if (input_delta.empty()) return;

    with_scalar_of(input_delta, [&]<class T>(T) {
        T* dx = input_delta.values<T>().data();
        T* dy = get_output_delta(backward, layer).values<T>().data();

        // Windows overlap, so each sample belongs to one thread.
        const Index sample_size = input_shape().size();
        const auto for_each_patch = [&](const auto& spread) {
            parallel_for(input_delta.shape[0], sample_size, [&](Index begin, Index end) {
                for (Index sample = begin; sample < end; ++sample) {
                    ArrayMap<T>(dx + sample * sample_size, sample_size).setZero();
                    for (int row = 0; row < geometry_.rows.output; ++row)
                        for (int column = 0; column < geometry_.columns.output; ++column)
                            spread(Patch(*this, sample, row, column));
                }
            });
        };

        if (method_ == Method::Average) {
            for_each_patch([&](const Patch& patch) { spread_average(patch, dx, dy, count_padding_); });
            return;
        }
        with_winners(get_output(forward, layer, 1), [&](auto* winners) {
            for_each_patch([&](const Patch& patch) { route_to_winners(patch, dx, dy, winners); });
        });
    });
}

}  // namespace lamina
