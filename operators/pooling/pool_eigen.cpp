#include <lamina/framework/core/parallel.h>
#include <lamina/framework/tensor/eigen.h>
#include <lamina/operators/pooling/pool_base.h>

#include <limits>

namespace lamina {
namespace {

/// The part of the image that one pixel pools. Offsets are in elements, to a pixel's first channel.
class Patch {
public:
    /// Moves along a row of the pooled pixels. Rows are numbered through the planes and the samples.
    Patch(const WindowGeometry& geometry, Index channels, Index row)
        : geometry_(geometry),
          channels_(channels),
          cell_{static_cast<int>(row / geometry.rows.output % geometry.planes.output),
                static_cast<int>(row % geometry.rows.output), 0},
          planes_(geometry.planes.taps(cell_.plane)),
          rows_(geometry.rows.taps(cell_.row)),
          first_pooled_(row * geometry.columns.output) {
        const Index sample = row / geometry.rows.output / geometry.planes.output;
        const Index plane = sample * geometry.planes.input + geometry.planes.start(cell_.plane);
        top_row_ = plane * geometry.rows.input + geometry.rows.start(cell_.row);
    }

    void move_to(int column) {
        cell_.column = column;
        columns_ = geometry_.columns.taps(column);
        corner_ = top_row_ * geometry_.columns.input + geometry_.columns.start(column);
    }

    [[nodiscard]] Index channels() const { return channels_; }
    [[nodiscard]] Index pooled() const { return (first_pooled_ + cell_.column) * channels_; }
    [[nodiscard]] int first_tap() const { return geometry_.tap_number({planes_.begin, rows_.begin, columns_.begin}); }
    [[nodiscard]] int divisor(bool count_padding) const { return geometry_.divisor(cell_, count_padding); }

    /// Calls `visit(tap, offset in the image)` in row-major order.
    template <class Visit>
    void for_each_tap(const Visit& visit) const {
        for (int plane = planes_.begin; plane < planes_.end; ++plane)
            for (int row = rows_.begin; row < rows_.end; ++row) {
                const int tap = geometry_.tap_number({plane, row, 0});
                const Index pixel = corner_ + (Index{plane} * geometry_.rows.input + row) * geometry_.columns.input;
                for (int column = columns_.begin; column < columns_.end; ++column)
                    visit(tap + column, (pixel + column) * channels_);
            }
    }

private:
    WindowGeometry geometry_;
    Index channels_;
    WindowCell cell_;
    Interval planes_;
    Interval rows_;
    Interval columns_{};
    Index first_pooled_;
    Index top_row_ = 0;
    Index corner_ = 0;
};

/// Flattened, so that the patch stays in registers, where no store to a tensor can change it.
template <class Visit>
[[gnu::flatten]] void for_each_patch(const WindowGeometry& geometry, Index channels, Index first_row, Index end_row,
                                     const Visit& visit) {
    const int columns = geometry.columns.output;
    for (Index row = first_row; row < end_row; ++row) {
        Patch patch(geometry, channels, row);
        for (int column = 0; column < columns; ++column) {
            patch.move_to(column);
            visit(patch);
        }
    }
}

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
void average(const Patch& patch, T* image, T* pooled, bool count_padding) {
    const auto divisor = static_cast<T>(patch.divisor(count_padding));
    for_each_block<T>(patch.channels(), [&]<int width>(Index channel) {
        Block<T, width> total = Block<T, width>::Zero();
        patch.for_each_tap([&](int, Index cell) { total += block_at<width>(image + cell + channel); });
        block_at<width>(pooled + patch.pooled() + channel) = total / divisor;
    });
}

template <class T>
void spread_average(const Patch& patch, T* image, T* pooled, bool count_padding) {
    const auto divisor = static_cast<T>(patch.divisor(count_padding));
    for_each_block<T>(patch.channels(), [&]<int width>(Index channel) {
        const Block<T, width> share = block_at<width>(pooled + patch.pooled() + channel) / divisor;
        patch.for_each_tap([&](int, Index cell) { block_at<width>(image + cell + channel) += share; });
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

template <PoolNan nan, class T, class Winner>
void maximum(const Patch& patch, T* image, T* pooled, Winner* winners) {
    for_each_block<T>(patch.channels(), [&]<int width>(Index channel) {
        using L = Lanes<T, width>;
        using W = Lanes<Winner, width>;
        auto best = typename L::Values{} - std::numeric_limits<T>::infinity();
        auto winner = Taps<T, width>{} + patch.first_tap();
        patch.for_each_tap([&](int tap, Index cell) {
            const typename L::Values value = L::at(image + cell + channel);
            auto wins = value > best;
            if constexpr (nan == PoolNan::Propagate) wins |= value != value;  // NOLINT(misc-redundant-expression)
            best = wins ? value : best;
            winner = wins ? Taps<T, width>{} + tap : winner;
        });
        L::at(pooled + patch.pooled() + channel) = best;
        W::at(winners + patch.pooled() + channel) = __builtin_convertvector(winner, typename W::Values);
    });
}

/// The ways in which a pooled value and the cell that won it meet.
enum class Route : std::uint8_t { Take, Add, Put };

template <Route route, class T, class Winner>
void follow_winners(const Patch& patch, T* image, T* pooled, Winner* winners) {
    for_each_block<T>(patch.channels(), [&]<int width>(Index channel) {
        using L = Lanes<T, width>;
        constexpr typename L::Values zero{};
        const Index place = patch.pooled() + channel;
        const auto winner = __builtin_convertvector(Lanes<Winner, width>::at(winners + place), Taps<T, width>);
        typename L::Values value = route == Route::Take ? zero : L::at(pooled + place);
        patch.for_each_tap([&](int tap, Index offset) {
            T* cell = image + offset + channel;
            if constexpr (route == Route::Take) value = winner == tap ? L::at(cell) : value;
            if constexpr (route == Route::Add) L::at(cell) += winner == tap ? value : zero;
            if constexpr (route == Route::Put) L::at(cell) = winner == tap ? value : L::at(cell);
        });
        if constexpr (route == Route::Take) L::at(pooled + place) = value;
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

void PoolBase::reduce(const TensorView& image, const TensorView& pooled, TensorRef winners) const {
    const Index rows = pooled.rows() / geometry_.columns.output;
    const auto run = [&](const auto& pool) {
        parallel_for(rows, divide_up(image.size(), rows),
                     [&](Index begin, Index end) { for_each_patch(geometry_, image.columns(), begin, end, pool); });
    };

    with_scalar_of(image, [&]<class T>(T) {
        T* x = image.values<T>().data();
        T* y = pooled.values<T>().data();
        if (!rule_.is_max()) {
            run([=, counts = rule_.count_padding](const Patch& patch) { average(patch, x, y, counts); });
            return;
        }
        with_winners(*winners, [&](auto* taps) {
            if (reverses())
                run([=](const Patch& patch) { follow_winners<Route::Take>(patch, x, y, taps); });
            else if (rule_.nan == PoolNan::Ignore)
                run([=](const Patch& patch) { maximum<PoolNan::Ignore>(patch, x, y, taps); });
            else
                run([=](const Patch& patch) { maximum<PoolNan::Propagate>(patch, x, y, taps); });
        });
    });
}

void PoolBase::spread(const TensorView& image, const TensorView& pooled, TensorRef winners) const {
    const Index sample_size = image.shape.without_first().size();
    const Index rows = Index{geometry_.planes.output} * geometry_.rows.output;

    with_scalar_of(image, [&]<class T>(T) {
        T* x = image.values<T>().data();
        T* y = pooled.values<T>().data();

        // Windows overlap, so each sample belongs to one thread.
        const auto run = [&](const auto& unpool) {
            parallel_for(image.shape[0], sample_size, [&](Index begin, Index end) {
                for (Index sample = begin; sample < end; ++sample) {
                    ArrayMap<T>(x + sample * sample_size, sample_size).setZero();
                    for_each_patch(geometry_, image.columns(), sample * rows, (sample + 1) * rows, unpool);
                }
            });
        };

        if (!rule_.is_max()) {
            run([=, counts = rule_.count_padding](const Patch& patch) { spread_average(patch, x, y, counts); });
            return;
        }
        with_winners(*winners, [&](auto* taps) {
            if (reverses())
                run([=](const Patch& patch) { follow_winners<Route::Put>(patch, x, y, taps); });
            else
                run([=](const Patch& patch) { follow_winners<Route::Add>(patch, x, y, taps); });
        });
    });
}

}  // namespace lamina
