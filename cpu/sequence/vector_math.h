#pragma once

// Eigen's functions on vectors, and the two halves of a softmax.

#include <lamina/framework/core/host_vector.h>
#include <lamina/framework/tensor/eigen.h>

namespace lamina::cpu::inline LAMINA_VECTORS {

/// Also the `Math` of recurrent cells.
struct VectorMath {
    using Value = Vector;
    using Packet = Eigen::internal::packet_traits<float>::type;
    static_assert(sizeof(Packet) == sizeof(Vector));

    static Vector exp(Vector x) { return Eigen::internal::pexp<Packet>(x); }
    static Vector log(Vector x) { return Eigen::internal::plog<Packet>(x); }
    static Vector tanh(Vector x) { return Eigen::internal::ptanh<Packet>(x); }
    static Vector rectified(Vector x) { return x < 0 ? splat(0) : x; }
    static Vector is_positive(Vector x) { return x > 0 ? splat(1) : splat(0); }
    static Vector larger(Vector a, Vector b) { return Eigen::internal::pmax<Packet>(a, b); }

    static float sum(Vector x) { return Eigen::internal::predux<Packet>(x); }
    static float largest(Vector x) { return Eigen::internal::predux_max<Packet>(x); }
};

/// `value` in the first `count` lanes, and `otherwise` in the rest.
inline Vector keep_first(Index count, Vector value, float otherwise) {
    const Vector numbers = Eigen::internal::plset<VectorMath::Packet>(0);
    return numbers < static_cast<float>(count) ? value : splat(otherwise);
}

// These two read up to a whole vector past the row.

inline float largest_in(const float* row, Index count) {
    constexpr float lowest = std::numeric_limits<float>::lowest();
    Vector found = splat(lowest);
    Index i = 0;
    for (; i + lanes < count; i += lanes) found = VectorMath::larger(found, load(row + i));
    return VectorMath::largest(VectorMath::larger(found, keep_first(count - i, load(row + i), lowest)));
}

/// Replaces each x with exp(scale x - shift), and the rest of the last vector with zeros. Gives the sum.
inline float exponentiate(float* row, Index count, float scale, float shift) {
    Vector total{};
    for (Index i = 0; i < count; i += lanes) {
        Vector power = VectorMath::exp(load(row + i) * scale - shift);
        if (i + lanes > count) power = keep_first(count - i, power, 0);
        store(row + i, power);
        total += power;
    }
    return VectorMath::sum(total);
}

}  // namespace lamina::cpu::inline LAMINA_VECTORS
