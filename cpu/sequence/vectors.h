#pragma once

// The widest vector of floats that the including source is compiled for, with Eigen's functions.

#include <lamina/framework/core/host_vector.h>
#include <lamina/framework/tensor/eigen.h>

namespace lamina::cpu::inline LAMINA_VECTORS {

struct Simd {
    using Packet = Eigen::internal::packet_traits<float>::type;
    using Value [[gnu::vector_size(sizeof(Packet))]] = float;
    using Bits [[gnu::vector_size(sizeof(Packet))]] = std::uint32_t;
    static constexpr Index lanes = sizeof(Packet) / sizeof(float);

    static Value read(const float* from) { return Eigen::internal::ploadu<Packet>(from); }
    static void write(float* to, Value value) { Eigen::internal::pstoreu<float, Packet>(to, value); }
    static void add_to(float* sum, Value value) { write(sum, read(sum) + value); }
    static Value all(float value) { return Eigen::internal::pset1<Packet>(value); }

    /// `value` in the first `count` lanes, and `otherwise` in the rest.
    static Value first(Index count, Value value, float otherwise) {
        return Value(Eigen::internal::plset<Packet>(0)) < static_cast<float>(count) ? value : all(otherwise);
    }

    static Value exp(Value x) { return Eigen::internal::pexp<Packet>(x); }
    static Value log(Value x) { return Eigen::internal::plog<Packet>(x); }
    static Value tanh(Value x) { return Eigen::internal::ptanh<Packet>(x); }
    static Value rectified(Value x) { return x < 0 ? all(0) : x; }
    static Value is_positive(Value x) { return x > 0 ? all(1) : all(0); }
    static Value larger(Value a, Value b) { return Eigen::internal::pmax<Packet>(a, b); }

    static float sum(Value x) { return Eigen::internal::predux<Packet>(x); }
    static float largest(Value x) { return Eigen::internal::predux_max<Packet>(x); }

    // These two read up to a whole vector past the row.

    static float largest_in(const float* row, Index count) {
        constexpr float lowest = std::numeric_limits<float>::lowest();
        Value found = all(lowest);
        Index i = 0;
        for (; i + lanes < count; i += lanes) found = larger(found, read(row + i));
        return largest(larger(found, first(count - i, read(row + i), lowest)));
    }

    /// Replaces each x with exp(scale x - shift), and the rest of the last vector with zeros. Gives the sum.
    static float exponentiate(float* row, Index count, float scale, float shift) {
        Value total{};
        for (Index i = 0; i < count; i += lanes) {
            Value power = exp(read(row + i) * scale - shift);
            if (i + lanes > count) power = first(count - i, power, 0);
            write(row + i, power);
            total += power;
        }
        return sum(total);
    }
};

}  // namespace lamina::cpu::inline LAMINA_VECTORS
