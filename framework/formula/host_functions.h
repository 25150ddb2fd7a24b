#pragma once

#include <lamina/framework/core/host_vector.h>
#include <lamina/framework/formula/symbol.h>
#include <lamina/framework/tensor/eigen.h>

#include <unsupported/Eigen/SpecialFunctions>

#include <algorithm>
#include <cmath>

namespace lamina::inline LAMINA_VECTORS {

inline void exp_minus_one(const double* x, double* y, Index count) {
    std::transform(x, x + count, y, [](double value) { return std::expm1(value); });
}

// Eigen's takes a logarithm and a division as well. Near zero, where subtracting 1 would lose digits, a series serves.
inline void exp_minus_one(const float* x, float* y, Index count) {
    constexpr Index block = 128;
    Eigen::Array<float, 1, Eigen::Dynamic, Eigen::RowMajor, 1, block> powers;
    for (Index first = 0; first < count; first += block) {
        powers =
            Eigen::Map<const Eigen::Array<float, 1, Eigen::Dynamic>>(x + first, std::min(block, count - first)).exp();
#pragma omp simd
        for (Index i = 0; i < powers.size(); ++i) {
            const float t = x[first + i];
            const float series =
                t + t * t * (1.F / 2 + t * (1.F / 6 + t * (1.F / 24 + t * (1.F / 120 + t * (1.F / 720)))));
            const float difference = powers[i] - 1;
            y[first + i] = std::abs(t) < 0.25F ? series : difference;
        }
    }
}

/// Applies Exp, Expm1, Log, Log1p, Tanh or Erf to `count` floats or doubles.
template <class T>
[[gnu::flatten, gnu::noinline]] void apply_function(Operation function, const T* values, T* results, Index count) {
    const Eigen::Map<const Eigen::Array<T, 1, Eigen::Dynamic>> x(values, count);
    ArrayMap<T> y(results, count);
    switch (function) {
        case Operation::Exp: y = x.exp(); break;
        case Operation::Expm1: exp_minus_one(values, results, count); break;
        case Operation::Log: y = x.log(); break;
        case Operation::Log1p: y = x.log1p(); break;
        case Operation::Tanh: y = x.tanh(); break;
        case Operation::Erf:
            // Eigen 5 gives NaN for an infinite double.
            if constexpr (std::is_same_v<T, double>)
                y = x.unaryExpr([](double value) { return std::erf(value); });
            else
                y = x.erf();
            break;
        default: break;
    }
}

}  // namespace lamina::inline LAMINA_VECTORS
