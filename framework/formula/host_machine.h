#pragma once

// The machine that runs routines, which is compiled once for each width of vectors.

#include <lamina/framework/core/random.h>
#include <lamina/framework/formula/host_functions.h>
#include <lamina/framework/formula/host_routine.h>

#include <cmath>
#include <span>

namespace lamina {
inline namespace LAMINA_VECTORS {

template <class T>
[[gnu::flatten, gnu::noinline]] void draw(const HostRoutine::Place& state, Index first, T* values, int count) {
    const auto* seed_and_counter = static_cast<const std::uint64_t*>(state.tensor->data);
    const RandomSequence sequence =
        RandomSequence(seed_and_counter[0]).branch(seed_and_counter[1]).branch(state.offset);
#pragma omp simd
    for (int i = 0; i < count; ++i) values[i] = sequence.uniform(static_cast<unsigned>(first) + i);
}

/// A block of `count` vectors of `lanes`. With every loop unrolled, the compiler keeps it in registers.
template <class T, int lanes, int count>
class Accumulator {
public:
    static constexpr int size = lanes * count;

    /// `at(k)` is the address of the step's place k.
    template <class Address>
    void take(const HostRoutine::Step& step, const Address& at, Index first, bool streams) {
        using Action = HostRoutine::Action;
        using V = Vector;
        switch (step.action) {
            case Action::Load: load(at(0)); break;
            case Action::Store: store(at(0)); break;
            case Action::Stream: streams ? stream(at(0)) : store(at(0)); break;
            case Action::AddTo: add_to(at(0)); break;
            case Action::Prefetch: prefetch_after(at(0), size * sizeof(T)); break;
            case Action::Add: update([](V x, V y) { return x + y; }, at(0)); break;
            case Action::Subtract: update([](V x, V y) { return x - y; }, at(0)); break;
            case Action::SubtractFrom: update([](V x, V y) { return y - x; }, at(0)); break;
            case Action::Multiply: update([](V x, V y) { return x * y; }, at(0)); break;
            case Action::Divide: update([](V x, V y) { return x / y; }, at(0)); break;
            case Action::DivideInto: update([](V x, V y) { return y / x; }, at(0)); break;
            case Action::Negate: update([](V x) { return -x; }); break;
            case Action::Abs: update_lanes([](T x) { return std::abs(x); }); break;
            case Action::Sqrt: update_lanes([](T x) { return std::sqrt(x); }); break;
            case Action::IfLess: choose([](V x, V y) { return x < y; }, at); break;
            case Action::IfLessOrEqual: choose([](V x, V y) { return x <= y; }, at); break;
            case Action::IfGreater: choose([](V x, V y) { return x > y; }, at); break;
            case Action::IfGreaterOrEqual: choose([](V x, V y) { return x >= y; }, at); break;
            case Action::Call:
                apply_function(step.function, at(0), at(1), size);
                load(at(1));
                break;
            case Action::Draw:
                draw(step.places[0], step.places[2].offset + first, at(1), size);
                load(at(1));
                break;
        }
    }

private:
    typedef T Vector __attribute__((vector_size(lanes * sizeof(T))));  // NOLINT(modernize-use-using): g++ needs it.

    template <class Body>
    static void each(const Body& body) {
#pragma GCC unroll 16
        for (int i = 0; i < count; ++i) body(i);
    }

    static Vector read(const T* block, int i) {
        Vector vector;
        std::memcpy(&vector, block + i * lanes, sizeof vector);
        return vector;
    }

    static void write(T* block, int i, Vector vector) { std::memcpy(block + i * lanes, &vector, sizeof vector); }

    template <class Formula, class... Blocks>
    void update(const Formula& formula, const Blocks*... blocks) {
        each([&](int i) { vectors_[i] = formula(vectors_[i], read(blocks, i)...); });
    }

    template <class Formula>
    void update_lanes(const Formula& formula) {
        update([&](Vector x) {
            std::array<T, lanes> values;
            write(values.data(), 0, x);
#pragma omp simd
            for (int k = 0; k < lanes; ++k) values[k] = formula(values[k]);
            return read(values.data(), 0);
        });
    }

    template <class Test, class Address>
    void choose(const Test& test, const Address& at) {
        update([&](Vector x, Vector y, Vector then, Vector otherwise) { return test(x, y) ? then : otherwise; }, at(0),
               at(1), at(2));
    }

    void load(const T* block) {
        each([&](int i) { vectors_[i] = read(block, i); });
    }

    void store(T* block) const {
        each([&](int i) { write(block, i, vectors_[i]); });
    }

    void add_to(T* block) const {
        each([&](int i) { write(block, i, read(block, i) + vectors_[i]); });
    }

    void stream(T* block) const {
        if constexpr (count == 1) {
            store(block);
        } else {
            each([&](int i) {
                const Vector vector = vectors_[i];
                stream_vector(block + i * lanes, &vector);
            });
        }
    }

    Vector vectors_[count]{};  // NOLINT(modernize-avoid-c-arrays): a template argument would lose the attribute.
};

/// Takes as many whole blocks off the front of each row of the range as it has.
template <class T, int lanes, int count>
[[gnu::flatten, gnu::noinline]] void run_blocks(std::span<const HostRoutine::Step> steps, HostRoutine::Range& range,
                                                std::byte* temporaries) {
    Accumulator<T, lanes, count> accumulator;
    constexpr Index size = accumulator.size;
    const auto [begin, end, period, scratch, sums, streams, rows, row_stride, result, result_stride] = range;
    const Index length = (end - begin) / size * size;
    if (length == 0) return;

    for (Index row = 0; row < rows; ++row) {
        const Index start = begin + row * row_stride;
        T* const values = static_cast<T*>(result) + row * result_stride;
        Index column = start < period ? start : start % period;
        for (Index done = 0; done < length; done += size) {
            const Index first = start + done;
            const std::array<void*, 5> areas{scratch, static_cast<T*>(scratch) + column, static_cast<T*>(sums) + column,
                                             temporaries, result ? values + done : nullptr};
            for (const HostRoutine::Step& step : steps) {
                const auto at = [&](size_t k) {
                    const auto& [tensor, area, offset] = step.places[k];
                    if (tensor) return static_cast<T*>(tensor->data) + first;
                    return reinterpret_cast<T*>(static_cast<std::byte*>(areas[static_cast<size_t>(area)]) + offset);
                };
                accumulator.take(step, at, first, streams);
            }
            column += column + size < period ? size : size - period;
        }
    }
    range.begin += length;
    if (result) range.result = static_cast<T*>(result) + length;
}

template <class T>
[[gnu::flatten]] void run_steps(std::span<const HostRoutine::Step> steps, HostRoutine::Range& range) {
    constexpr int lanes = vector_bytes / sizeof(T);
    constexpr int half_of_registers = vector_bytes == 64 ? 16 : 8;
    alignas(cache_line) std::array<std::byte, HostRoutine::temporary_count * HostRoutine::block_bytes> temporaries;
    run_blocks<T, lanes, half_of_registers>(steps, range, temporaries.data());
    if constexpr (half_of_registers > 8) run_blocks<T, lanes, 4>(steps, range, temporaries.data());
    run_blocks<T, lanes, 1>(steps, range, temporaries.data());
    run_blocks<T, 1, 1>(steps, range, temporaries.data());
    if (range.streams) finish_streaming();
}

}  // namespace LAMINA_VECTORS

void run_steps_with_avx512(std::span<const HostRoutine::Step> steps, HostRoutine::Range& range);

}  // namespace lamina
