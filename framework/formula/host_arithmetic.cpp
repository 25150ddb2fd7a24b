#include <lamina/framework/formula/host_arithmetic.h>
#include <lamina/framework/tensor/eigen.h>

#include <unsupported/Eigen/SpecialFunctions>

#include <algorithm>
#include <cmath>

namespace lamina {
namespace {

void exp_minus_one(const double* x, double* y, Index count) {
    std::transform(x, x + count, y, [](double value) { return std::expm1(value); });
}

// Eigen's takes a logarithm and a division as well. Near zero, where subtracting 1 would lose digits, a series serves.
void exp_minus_one(const float* x, float* y, Index count) {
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

}  // namespace

template <class T>
void apply_on_host(Operation operation, const std::array<const T*, 4>& operands, T* result, Index count) {
    const T* a = operands[0];
    const T* b = operands[1];
    const T* c = operands[2];
    const T* d = operands[3];
    const Eigen::Map<const Eigen::Array<T, 1, Eigen::Dynamic>> x(a, count);
    ArrayMap<T> y(result, count);

    // Eigen supplies the vectorised functions. Its select is not vectorised and its square root is approximate, so
    // the operations that are one instruction are left to the compiler.
    const auto each = [&](auto value_at) {
#pragma omp simd
        for (Index i = 0; i < count; ++i) result[i] = value_at(i);
    };
    const auto pick = [](bool test, T then, T otherwise) { return test ? then : otherwise; };

    switch (operation) {
        case Operation::Add: each([=](Index i) { return a[i] + b[i]; }); break;
        case Operation::Subtract: each([=](Index i) { return a[i] - b[i]; }); break;
        case Operation::Multiply: each([=](Index i) { return a[i] * b[i]; }); break;
        case Operation::Divide: each([=](Index i) { return a[i] / b[i]; }); break;
        case Operation::Sqrt: each([=](Index i) { return std::sqrt(a[i]); }); break;
        case Operation::IfLess: each([=](Index i) { return pick(a[i] < b[i], c[i], d[i]); }); break;
        case Operation::IfLessOrEqual: each([=](Index i) { return pick(a[i] <= b[i], c[i], d[i]); }); break;
        case Operation::Negate: y = -x; break;
        case Operation::Abs: y = x.abs(); break;
        case Operation::Exp: y = x.exp(); break;
        case Operation::Expm1: exp_minus_one(a, result, count); break;
        case Operation::Log: y = x.log(); break;
        case Operation::Log1p: y = x.log1p(); break;
        case Operation::Tanh: y = x.tanh(); break;
        case Operation::Erf:
            // Eigen 5 gives NaN for an infinite double.
            if constexpr (std::is_same_v<T, double>)
                each([=](Index i) { return std::erf(a[i]); });
            else
                y = x.erf();
            break;
        default: break;  // The sweep supplies leaves and sums itself.
    }
}

template void apply_on_host(Operation, const std::array<const float*, 4>&, float*, Index);
template void apply_on_host(Operation, const std::array<const double*, 4>&, double*, Index);

}  // namespace lamina
