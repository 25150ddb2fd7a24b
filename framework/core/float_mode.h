#pragma once

#include <cstdint>

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace lamina {

/// A thread's floating-point control register: how it rounds, and what it does with denormals.
using FloatMode = std::uint64_t;

#ifdef __x86_64__
// The lowest bits only record exceptions.
inline FloatMode float_mode() { return _mm_getcsr() & ~0x3fU; }
inline void set_float_mode(FloatMode mode) { _mm_setcsr(static_cast<unsigned>(mode) | (_mm_getcsr() & 0x3fU)); }
constexpr FloatMode flushing_denormals(FloatMode mode) { return mode | 0x8040U; }
#elif defined(__aarch64__)
inline FloatMode float_mode() {
    FloatMode mode = 0;
    asm volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
}
inline void set_float_mode(FloatMode mode) { asm volatile("msr fpcr, %0" : : "r"(mode)); }
constexpr FloatMode flushing_denormals(FloatMode mode) { return mode | 1U << 24U; }
#else
inline FloatMode float_mode() { return 0; }
inline void set_float_mode(FloatMode /*mode*/) {}
constexpr FloatMode flushing_denormals(FloatMode mode) { return mode; }
#endif

/// Gives the calling thread a mode until the end of the scope.
class ScopedFloatMode {
public:
    explicit ScopedFloatMode(FloatMode mode) : differs_(mode != previous_) {
        if (differs_) set_float_mode(mode);
    }
    ~ScopedFloatMode() {
        if (differs_) set_float_mode(previous_);
    }
    ScopedFloatMode(const ScopedFloatMode&) = delete;
    ScopedFloatMode& operator=(const ScopedFloatMode&) = delete;

private:
    FloatMode previous_ = float_mode();
    bool differs_;
};

}  // namespace lamina
