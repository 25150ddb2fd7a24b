#include <lamina/framework/formula/host_arithmetic.h>
#include <lamina/framework/tensor/eigen.h>

#include <unsupported/Eigen/SpecialFunctions>

#include <cmath>

namespace lamina {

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
        case Operation::Expm1: y = x.expm1(); break;
        case Operation::Log: y = x.log(); break;
        case Operation::Log1p: y = x.log1p(); break;
        case Operation::Tanh: y = x.tanh(); break;
        case Operation::Erf: y = x.erf(); break;
        default: break;  // The sweep supplies leaves and sums itself.
    }
}

template void apply_on_host(Operation, const std::array<const float*, 4>&, float*, Index);
template void apply_on_host(Operation, const std::array<const double*, 4>&, double*, Index);

}  // namespace lamina
