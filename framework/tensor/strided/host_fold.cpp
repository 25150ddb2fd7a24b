#include <lamina/framework/core/host_features.h>
#include <lamina/framework/core/parallel.h>
#include <lamina/framework/tensor/strided/host_engine.h>
#include <lamina/framework/tensor/strided/host_formula.h>
#include <lamina/framework/tensor/strided/host_runs.h>

#include <algorithm>
#include <vector>

namespace lamina::strided {
namespace {

constexpr Index least_column_lanes = 64;

template <Fold fold, class T, class In>
void fold_runs_at_full_width(const In* values, int length, int count, bool propagates_nan, T* lanes) {
#ifdef __x86_64__
    if constexpr (std::is_same_v<T, float> && fold != Fold::Product)
        if (host_features().avx512) return fold_runs_with_avx512<fold>(values, length, count, propagates_nan, lanes);
#endif
    fold_runs<fold>(values, length, count, propagates_nan, lanes);
}

/// Where a run, which starts at `position`, first has its maximum.
template <class T, class In>
Partial<Fold::ArgMax, T> find_first(const In* values, int count, T best, Index position) {
    using P = Partial<Fold::ArgMax, T>;
    int first = count;
    const bool seeks_nan = is_nan(best);
    for (int i = 0; i < count; ++i) {
        const T value = value_of<T>(values[i]);
        const bool is_best = seeks_nan ? is_nan(value) : value == best;
        first = std::min(first, i + (is_best ? 0 : count));
    }
    return first < count ? P::of(best, position + first) : P::empty();
}

/// Whether each output's elements are best taken as a run, rather than many outputs side by side.
bool folds_runs(const Loop& loop) {
    return loop.folds_innermost() &&
           loop.folded().size() >= (loop.folded().rank() == 1 ? Index{run_lanes} : least_column_lanes);
}

/// How many elements a tile may have, if the input is dense.
Index dense_tile_size(const Loop& loop) {
    if (loop.formula() != Formula::Copy) return tile_size;
    const DataType type = TileFormula::result_type(loop);
    return loop.type(1) == type ? long_tile_size : Index{sizeof(TileBuffer)} / size_of(type);
}

/// How many neighbouring outputs are made together.
Index strip_width(const Loop& loop) {
    if (!folds_runs(loop)) return tile_size;
    if (loop.folded().rank() != 1) return 1;
    const Axis run = loop.folded().innermost();
    const bool is_dense = run.strides[1] == 1 && loop.kept().innermost().strides[1] == run.extent;
    return std::clamp<Index>((is_dense ? dense_tile_size(loop) : tile_size) / run.extent, 1, tile_size / run_lanes);
}

/// What a fold does in one type, on arrays of its partials.
struct Folder {
    Index partial_bytes;
    DataType result_type;
    void (*clear)(void* partials, Index count);

    /// The tile's values are `width` runs, each for one partial.
    void (*take_runs)(void* partials, const void* values, const Tile& tile, Index width, bool propagates_nan);

    /// They are rows of `width`, and value i goes to partial i % lanes.
    void (*take_columns)(void* partials, Index lanes, const void* values, const Tile& tile, Index width,
                         bool propagates_nan);
    void (*merge)(void* partials, const void* others, Index count, bool propagates_nan);

    /// Blends with `old`, unless that is null.
    void (*finish)(const void* partials, Index count, const Loop& loop, const void* old, void* results);
};

/// Folds values of type `In`, which is T or `Bf16Bits`.
template <Fold fold, class T, class In>
struct Folding {
    using P = Partial<fold, T>;
    using Result = std::conditional_t<fold == Fold::ArgMax, std::int64_t, T>;

    static void clear(void* partials, Index count) { std::fill_n(static_cast<P*>(partials), count, P::empty()); }

    [[gnu::flatten]] static void take_runs(void* partials, const void* values, const Tile& tile, Index width,
                                           bool propagates_nan) {
        const auto length = static_cast<int>(tile.size() / width);
        const In* const runs = static_cast<const In*>(values);

        // For positions, two passes that vectorise beat one that carries them along.
        constexpr Fold first_pass = fold == Fold::ArgMax ? Fold::Max : fold;
        alignas(cache_line) std::array<T, tile_size> folded;
        fold_runs_at_full_width<first_pass>(runs, length, static_cast<int>(width), propagates_nan, folded.data());
        for (Index i = 0; i < width; ++i) {
            P& partial = static_cast<P*>(partials)[i];
            if constexpr (fold == Fold::ArgMax)
                partial.merge(find_first(runs + i * length, length, folded[i], tile.position), propagates_nan);
            else
                partial.merge({folded[i]}, propagates_nan);
        }
    }

    static void take_columns(void* partials, Index lanes, const void* values, const Tile& tile, Index width,
                             bool propagates_nan) {
        P* __restrict const into = static_cast<P*>(partials);
        const Index size = tile.size();
        Index first = 0;
        const auto take = [&]<int layers>(Index count) {
            const In* __restrict const from = static_cast<const In*>(values) + first;
            const Index row = fold == Fold::ArgMax ? (tile.position + first) / width : 0;
#pragma GCC ivdep
            for (Index i = 0; i < count; ++i) {
                P partial = into[i];
#pragma GCC unroll 4
                for (Index k = i, layer = 0; layer < layers; ++layer, k += lanes)
                    partial.merge(P::of(value_of<T>(from[k]), lanes == width ? row + layer : row + k / width),
                                  propagates_nan);
                into[i] = partial;
            }
        };
        // Several values for each time that a partial is loaded and stored.
        if constexpr (fold != Fold::ArgMax)
            for (; first + 4 * lanes <= size; first += 4 * lanes) take.template operator()<4>(lanes);
        for (; first < size; first += lanes) take.template operator()<1>(std::min(lanes, size - first));
    }

    static void merge(void* partials, const void* others, Index count, bool propagates_nan) {
        P* __restrict const into = static_cast<P*>(partials);
        const P* __restrict const from = static_cast<const P*>(others);
        for (Index i = 0; i < count; ++i) into[i].merge(from[i], propagates_nan);
    }

    static void finish(const void* partials, Index count, const Loop& loop, const void* old, void* results) {
        const Constants constants = loop.constants();
        const Index folded = loop.folded().size();
        for (Index i = 0; i < count; ++i) {
            const Result result = static_cast<const P*>(partials)[i].result(constants, folded);
            static_cast<Result*>(results)[i] =
                old ? blended(constants, result, static_cast<const Result*>(old)[i]) : result;
        }
    }

    static constexpr Folder folder{sizeof(P), data_type_of<Result>(), clear, take_runs, take_columns, merge, finish};
};

template <class T, class In = T>
const Folder& folder_for(Fold fold) {
    if constexpr (!is_whole<T>) {
        if (fold == Fold::Mean) return Folding<Fold::Mean, T, In>::folder;
        if (fold == Fold::Norm) return Folding<Fold::Norm, T, In>::folder;
    }
    if (fold == Fold::Product) return Folding<Fold::Product, T, In>::folder;
    if (fold == Fold::Min) return Folding<Fold::Min, T, In>::folder;
    if (fold == Fold::Max) return Folding<Fold::Max, T, In>::folder;
    if (fold == Fold::ArgMax) return Folding<Fold::ArgMax, T, In>::folder;
    return Folding<Fold::Sum, T, In>::folder;
}

const Folder& folder_for(const Loop& loop) {
    if (TileFormula::result_type(loop) == DataType::BF16) return folder_for<float, Bf16Bits>(loop.fold());
    return with_arithmetic_type(loop, [&]<class T>(T) -> const Folder& { return folder_for<T>(loop.fold()); });
}

/// One thread's share of a fold. It makes a strip of neighbouring outputs at a time.
class Worker {
public:
    Worker(const Loop& loop, const Folder& folder)
        : loop_(loop),
          folder_(folder),
          formula_(loop),
          output_(loop, 0, folder.result_type),
          tiling_(tiles_of(loop.folded())) {}

    ~Worker() { finish_streaming(); }
    Worker(const Worker&) = delete;
    Worker& operator=(const Worker&) = delete;

    /// The strip's partials, from one of `parts` shares of its elements.
    std::byte* gather(const Tile& strip, Index part, Index parts) {
        const Index width = strip.size();
        if (width != tiled_width_) retile(strip);
        const bool propagates_nan = loop_.constants().propagates_nan;

        std::byte* const partials = partials_.front().bytes.data();
        const bool in_runs = folds_runs(loop_);
        Index rows = in_runs ? 1 : divide_up(least_column_lanes, width);
        folder_.clear(partials, rows * width);
        const Index end = tiling_.count() * (part + 1) / parts;
        for (Index i = tiling_.count() * part / parts; i < end; ++i) {
            const Tile tile = tiling_.at(i, strip.offsets);
            const void* values = formula_.evaluate(tile, &values_);
            if (in_runs)
                folder_.take_runs(partials, values, tile, width, propagates_nan);
            else
                folder_.take_columns(partials, rows * width, values, tile, width, propagates_nan);
        }
        while (rows > 1) {
            const Index merged = rows / 2;
            rows -= merged;
            folder_.merge(partials, partials + rows * width * folder_.partial_bytes, merged * width, propagates_nan);
        }
        return partials;
    }

    void finish(const Tile& strip, const void* partials) {
        void* const room = output_.room_for(strip);
        folder_.finish(partials, strip.size(), loop_, loop_.blends() ? output_.read(strip) : nullptr, room);
        output_.write(strip, room);
    }

private:
    [[nodiscard]] Tiling tiles_of(const Nest& nest) const {
        const Axis columns = nest.innermost();
        const bool is_dense = columns.strides[1] == 1 &&
                              (nest.rank() == 1 || (nest.rank() == 2 && nest.begin()->strides[1] == columns.extent));
        const Index size = is_dense ? dense_tile_size(loop_) : tile_size;
        return {nest, size, size};
    }

    void retile(const Tile& strip) {
        Nest nest = loop_.folded();
        if (strip.size() > 1) {
            nest.append(strip.columns);
            if (folds_runs(loop_)) nest.append(nest.remove(0));
        }
        tiling_ = tiles_of(nest);
        tiled_width_ = strip.size();
    }

    const Loop& loop_;
    const Folder& folder_;
    TileFormula formula_;
    TilePort output_;
    Tiling tiling_;
    Index tiled_width_ = 1;
    TileBuffer values_;
    std::array<TileBuffer, 2> partials_;  // A partial may hold a position too.
};

}  // namespace

void fold_on_host(const Loop& loop) {
    const Folder& folder = folder_for(loop);
    const Tiling strips(loop.kept(), strip_width(loop), 1);
    const Index cost = strips.width() * loop.folded().size() / 2;

    // Few strips are each split into parts, so that every thread has work.
    constexpr Index enough_tasks = 64;
    const Index parts = std::max<Index>(std::min(enough_tasks / strips.count(), cost / long_tile_size), 1);
    if (parts == 1) {
        parallel_for(strips.count(), cost, [&](Index begin, Index end) {
            Worker worker(loop, folder);
            for (Index i = begin; i < end; ++i) {
                const Tile strip = strips.at(i);
                worker.finish(strip, worker.gather(strip, 0, 1));
            }
        });
        return;
    }

    thread_local std::vector<std::byte> kept_between_calls;
    const Index part_bytes = strips.width() * folder.partial_bytes;
    kept_between_calls.resize(std::max<size_t>(kept_between_calls.size(), enough_tasks * part_bytes));
    std::byte* const partials = kept_between_calls.data();

    parallel_for(strips.count() * parts, cost / parts, [&](Index begin, Index end) {
        Worker worker(loop, folder);
        for (Index task = begin; task < end; ++task) {
            const Tile strip = strips.at(task / parts);
            std::copy_n(worker.gather(strip, task % parts, parts), strip.size() * folder.partial_bytes,
                        partials + task * part_bytes);
        }
    });
    Worker worker(loop, folder);
    for (Index i = 0; i < strips.count(); ++i) {
        const Tile strip = strips.at(i);
        std::byte* const total = partials + i * parts * part_bytes;
        for (Index part = 1; part < parts; ++part)
            folder.merge(total, total + part * part_bytes, strip.size(), loop.constants().propagates_nan);
        worker.finish(strip, total);
    }
}

}  // namespace lamina::strided
