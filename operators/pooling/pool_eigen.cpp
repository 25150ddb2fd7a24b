#include <lamina/framework/core/host_vector.h>
#include <lamina/framework/core/parallel.h>
#include <lamina/framework/tensor/eigen.h>
#include <lamina/operators/pooling/pool_base.h>

#include <algorithm>
#include <array>
#include <limits>
#include <utility>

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

    /// Where the last row of the image that this row of patches touches ends.
    [[nodiscard]] Index end_of_rows() const {
        return (top_row_ + Index{planes_.end - 1} * geometry_.rows.input + rows_.end) * geometry_.columns.input *
               channels_;
    }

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

/// Calls `visit.operator()<width, count>(first channel)` on blocks of `count` vectors, as wide as registers allow.
template <class T, int width = Eigen::internal::packet_traits<T>::size, int count = 4, class Visit>
void for_each_block(Index channels, const Visit& visit, Index first = 0) {
    constexpr Index size = Index{width} * count;
    for (; first + size <= channels; first += size) visit.template operator()<width, count>(first);
    if constexpr (count > 1)
        for_each_block<T, width, 1>(channels, visit, first);
    else if constexpr (width > 1)
        for_each_block<T, (width > 4 ? 4 : 1), 1>(channels, visit, first);
}

template <class T, int width>
using Block = Eigen::Array<T, width, 1>;

template <int width, class T>
Eigen::Map<Block<T, width>> block_at(T* values) {
    return Eigen::Map<Block<T, width>>(values);
}

/// Calls `visit(pixels, is_first, is_last)` for a few of the patch's pixels at a time. Taking those through all the
/// channels keeps a large window in the order of memory, which the prefetcher can follow.
template <class T, class Visit>
void for_each_few(const Patch& patch, T* image, const Visit& visit) {
    std::array<T*, 9> pixels;
    size_t held = 0;
    bool is_first = true;
    patch.for_each_tap([&](int, Index cell) {
        if (held == pixels.size()) {
            visit(std::span(pixels), std::exchange(is_first, false), false);
            held = 0;
        }
        pixels[held++] = image + cell;
    });
    visit(std::span(pixels).first(held), is_first, true);
}

template <class T>
void average(const Patch& patch, T* image, T* pooled, bool count_padding) {
    constexpr Index lead = 4096;  // The prefetcher does not keep far enough ahead in several rows.
    const auto divisor = static_cast<T>(patch.divisor(count_padding));
    T* const sums = pooled + patch.pooled();
    for_each_few(patch, image, [&](auto pixels, bool is_first, bool is_last) {
        for_each_block<T>(patch.channels(), [&]<int width, int count>(Index channel) {
            constexpr int size = width * count;
            Block<T, size> total = Block<T, size>::Zero();
            if (!is_first) total = block_at<size>(sums + channel);
            for (T* pixel : pixels) {
                prefetch_after(pixel + channel, size * sizeof(T), lead);
                total += block_at<size>(pixel + channel);
            }
            if (is_last) total /= divisor;
            block_at<size>(sums + channel) = total;
        });
    });
}

/// Unless it `adds`, it overwrites the patch.
template <bool adds, class T>
void spread_average(const Patch& patch, T* image, T* pooled, bool count_padding) {
    const T part = 1 / static_cast<T>(patch.divisor(count_padding));
    for_each_few(patch, image, [&](auto pixels, bool, bool) {
        for_each_block<T>(patch.channels(), [&]<int width, int count>(Index channel) {
            constexpr int size = width * count;
            const Block<T, size> share = block_at<size>(pooled + patch.pooled() + channel) * part;
            for (T* pixel : pixels)
                if constexpr (adds)
                    block_at<size>(pixel + channel) += share;
                else
                    block_at<size>(pixel + channel) = share;
        });
    });
}

/// Whether each cell of the image is in exactly one window.
bool is_tiled(const WindowGeometry& geometry) {
    return std::ranges::all_of(
        std::array{geometry.planes, geometry.rows, geometry.columns}, [](const WindowAxis& axis) {
            return !axis.adaptive && axis.before == 0 && (axis.output == 1 || axis.stride == axis.size) &&
                   axis.output * axis.size >= axis.input;
        });
}

/// Overwrites a patch around the caches.
template <class T>
void stream_average(const Patch& patch, T* image, T* pooled, bool count_padding) {
    constexpr Index most = 2048;
    std::array<T, most> shares;
    const T part = 1 / static_cast<T>(patch.divisor(count_padding));
    for (Index channel = 0; channel < patch.channels(); channel += most) {
        const Index count = std::min(most, patch.channels() - channel);
        ArrayMap<T>(shares.data(), count) = ArrayMap<T>(pooled + patch.pooled() + channel, count) * part;
        patch.for_each_tap(
            [&](int, Index cell) { copy_run(image + cell + channel, shares.data(), count * sizeof(T), true); });
    }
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

// NOLINTBEGIN(modernize-avoid-c-arrays): as a template's argument, a vector would lose its attributes.
template <PoolNan nan, class T, class Winner>
void maximum(const Patch& patch, T* image, T* pooled, Winner* winners) {
    for_each_block<T>(patch.channels(), [&]<int width, int count>(Index channel) {
        using L = Lanes<T, width>;
        using W = Lanes<Winner, width>;
        typename L::Values best[count];
        Taps<T, width> winner[count];
        unrolled<count>([&](Index i) {
            best[i] = typename L::Values{} - std::numeric_limits<T>::infinity();
            winner[i] = Taps<T, width>{} + patch.first_tap();
        });
        patch.for_each_tap([&](int tap, Index cell) {
            unrolled<count>([&](Index i) {
                const typename L::Values value = L::at(image + cell + channel + i * width);
                auto wins = value > best[i];
                if constexpr (nan == PoolNan::Propagate) wins |= value != value;  // NOLINT(misc-redundant-expression)
                best[i] = wins ? value : best[i];
                winner[i] = wins ? Taps<T, width>{} + tap : winner[i];
            });
        });
        unrolled<count>([&](Index i) {
            const Index place = patch.pooled() + channel + i * width;
            L::at(pooled + place) = best[i];
            W::at(winners + place) = __builtin_convertvector(winner[i], typename W::Values);
        });
    });
}

/// The ways in which a pooled value and the cell that won it meet.
enum class Route : std::uint8_t { Take, Add, Put };

template <Route route, class L, class Mask, class T>
void meet(Mask won, typename L::Values& value, T* cell) {
    if constexpr (route == Route::Take) value = won ? L::at(cell) : value;
    if constexpr (route == Route::Add) L::at(cell) += won ? value : typename L::Values{};
    if constexpr (route == Route::Put) L::at(cell) = won ? value : L::at(cell);
}

template <Route route, class T, class Winner>
void follow_winners(const Patch& patch, T* image, T* pooled, Winner* winners) {
    for_each_block<T>(patch.channels(), [&]<int width, int count>(Index channel) {
        using L = Lanes<T, width>;
        constexpr typename L::Values zero{};
        const Index place = patch.pooled() + channel;
        Taps<T, width> winner[count];
        typename L::Values value[count];
        unrolled<count>([&](Index i) {
            winner[i] = __builtin_convertvector(Lanes<Winner, width>::at(winners + place + i * width), Taps<T, width>);
            value[i] = route == Route::Take ? zero : L::at(pooled + place + i * width);
        });
        patch.for_each_tap([&](int tap, Index offset) {
            unrolled<count>(
                [&](Index i) { meet<route, L>(winner[i] == tap, value[i], image + offset + channel + i * width); });
        });
        if constexpr (route == Route::Take)
            unrolled<count>([&](Index i) { L::at(pooled + place + i * width) = value[i]; });
    });
}
// NOLINTEND(modernize-avoid-c-arrays)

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

        // The cells of a tiled image need not be cleared or read.
        const auto overwrite = [&](const auto& unpool) {
            parallel_for(image.shape[0] * rows, divide_up(sample_size, rows), [&](Index begin, Index end) {
                for_each_patch(geometry_, image.columns(), begin, end, unpool);
                finish_streaming();
            });
        };
        const bool counts = rule_.count_padding;
        if (!rule_.is_max() && is_tiled(geometry_)) {
            if (outgrows_caches(image.bytes()) && image.columns() * Index{sizeof(T)} % cache_line == 0)
                overwrite([=](const Patch& patch) { stream_average(patch, x, y, counts); });
            else
                overwrite([=](const Patch& patch) { spread_average<false>(patch, x, y, counts); });
            return;
        }

        // Windows overlap, so each sample belongs to one thread. It clears rows as it comes to them, to find them in
        // its cache.
        const auto run = [&](const auto& unpool) {
            parallel_for(image.shape[0], sample_size, [&](Index begin, Index end) {
                Index cleared = begin * sample_size;
                const auto clear_to = [&](Index offset) {
                    if (offset > cleared) std::fill(x + std::exchange(cleared, offset), x + offset, T{});
                };
                for (Index row = begin * rows; row < end * rows; ++row) {
                    clear_to(Patch(geometry_, image.columns(), row).end_of_rows());
                    for_each_patch(geometry_, image.columns(), row, row + 1, unpool);
                }
                clear_to(end * sample_size);
            });
        };

        if (!rule_.is_max()) {
            run([=](const Patch& patch) { spread_average<true>(patch, x, y, counts); });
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
