#pragma once

// Folds of neighbouring elements on the CPU, which are compiled once for each width of vectors.

#include <lamina/framework/tensor/strided/host_tiles.h>

#include <algorithm>
#include <array>

namespace lamina::strided {

template <Fold fold, class In>
void fold_runs_with_avx512(const In* values, int length, int count, bool propagates_nan, float* lanes);

inline namespace LAMINA_VECTORS {

/// So many partials advance side by side, which vectorises and keeps the rounding errors of sums small.
inline constexpr int run_lanes = 16;

template <Fold fold, class T>
T merged(T a, T b, bool propagates_nan) {
    Partial<fold, T> pair{a};
    pair.merge({b}, propagates_nan);
    return pair.value;
}

/// Sets each of `count` results to `value(i)`.
template <class T, class Value>
void set_each(T* results, int count, const Value& value) {
#pragma omp simd
    for (int i = 0; i < count; ++i) results[i] = value(i);
}

/// Folds a run into `run_lanes` values.
template <Fold fold, class T, class In>
void fold_lanes(const In* values, int count, bool propagates_nan, T* lanes) {
    const auto element = [&](Index i) { return Partial<fold, T>::of(value_of<T>(values[i]), 0).value; };
    const auto take = [&](T* into, Index first, int width) {
        set_each(into, width, [&](int k) { return merged<fold>(into[k], element(first + k), propagates_nan); });
    };

    int i = run_lanes;
    // Each merge would otherwise wait for the one before it.
    if (constexpr int many = 4 * run_lanes; count >= many) {
        constexpr int step = std::max<int>(run_lanes, cache_line / sizeof(In));
        std::array<T, many> more;
        set_each(more.data(), many, element);
        for (i = many; i + many <= count; i += many) {
#pragma GCC unroll 4
            for (int first = 0; first < many; first += step) take(&more[first], i + first, step);
        }
        const auto pair = [&](int k) { return merged<fold>(more[k], more[k + run_lanes], propagates_nan); };
        set_each(lanes, run_lanes,
                 [&](int k) { return merged<fold>(pair(k), pair(k + 2 * run_lanes), propagates_nan); });
    } else if (count >= run_lanes) {
        set_each(lanes, run_lanes, element);
    } else {
        std::fill_n(lanes, run_lanes, Partial<fold, T>::empty().value);
        i = 0;
    }
    for (; i + run_lanes <= count; i += run_lanes) take(lanes, i, run_lanes);
    if (i < count) take(lanes, i, count - i);
}

/// Folds each of `count` neighbouring runs, and leaves their values at the start of `lanes`.
template <Fold fold, class T, class In>
void fold_runs(const In* values, int length, int count, bool propagates_nan, T* lanes) {
    // With the option as a constant, a maximum takes fewer instructions.
    const auto fold_all = [&](auto propagates) {
        for (Index i = 0; i < count; ++i) {
            if (count > 1) prefetch_after(values + i * length, length * Index{sizeof(In)}, 4608);
            fold_lanes<fold>(values + i * length, length, propagates, lanes + i * run_lanes);
        }

        // Halving all the runs' lanes together keeps the vectors full.
        for (int left = count * run_lanes / 2; left >= count; left /= 2)
            set_each(lanes, left, [&](Index i) { return merged<fold>(lanes[2 * i], lanes[2 * i + 1], propagates); });
    };
    if (propagates_nan || (fold != Fold::Max && fold != Fold::Min))
        fold_all(std::true_type());
    else
        fold_all(std::false_type());
}

}  // namespace LAMINA_VECTORS
}  // namespace lamina::strided
