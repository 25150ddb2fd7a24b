#pragma once

// The machine that runs routines, which is compiled once for each width of vectors.

#include <lamina/framework/core/random.h>
#include <lamina/framework/formula/host_functions.h>
#include <lamina/framework/formula/host_routine.h>

#include <bit>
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

/// A block of `count` vectors. With every loop unrolled, the compiler keeps it in registers.
/// One that `is_partial` is a single vector, of which only the first `used` lanes meet memory.
template <class T, int count, bool is_partial>
class Accumulator {
public:
    static constexpr int lanes = vector_bytes / sizeof(T);
    static constexpr int size = lanes * count;

    explicit Accumulator(Index used) : used_(used) {}

    /// `at(k)` is the address of the step's place k. Prefetches are for `lead` bytes further on.
    template <class Address>
    void take(const HostRoutine::Step& step, const Address& at, Index first, bool streams, Index lead) {
        using Action = HostRoutine::Action;
        using V = Vector;
        switch (step.action) {
            case Action::Load: combine([](V /*x*/, V y) { return y; }, step, at); break;
            case Action::Store: store(at(0)); break;
            case Action::Stream: streams ? stream(at(0)) : store(at(0)); break;
            case Action::AddTo: add_to(at(0)); break;
            case Action::Prefetch: prefetch_after(at(0), size * sizeof(T), lead); break;
            case Action::Add: combine([](V x, V y) { return x + y; }, step, at); break;
            case Action::Subtract: combine([](V x, V y) { return x - y; }, step, at); break;
            case Action::SubtractFrom: combine([](V x, V y) { return y - x; }, step, at); break;
            case Action::Multiply: combine([](V x, V y) { return x * y; }, step, at); break;
            case Action::Divide: combine([](V x, V y) { return x / y; }, step, at); break;
            case Action::DivideInto: combine([](V x, V y) { return y / x; }, step, at); break;
            case Action::Negate: update([](V x) { return -x; }); break;
            case Action::Abs: update([](V x) { return magnitudes(x); }); break;
            case Action::Sqrt: update([](V x) { return square_roots(x); }); break;
            case Action::IfLess: choose([](V x, V y) { return x < y; }, step, at); break;
            case Action::IfLessOrEqual: choose([](V x, V y) { return x <= y; }, step, at); break;
            case Action::IfGreater: choose([](V x, V y) { return x > y; }, step, at); break;
            case Action::IfGreaterOrEqual: choose([](V x, V y) { return x >= y; }, step, at); break;
            case Action::Call: call(step.function, at(0), at(1)); break;
            case Action::Draw:
                draw(step.places[0], step.places[2].offset + first, at(1), size);
                load(at(1));
                break;
        }
    }

private:
    using Vector = VectorOf<T>;

    [[nodiscard]] Vector read(const T* block, int i) const {
        if constexpr (is_partial) return load_first(block, used_);
        return lamina::load(block + i * lanes);
    }

    void write(T* block, int i, Vector vector) const {
        if constexpr (is_partial)
            store_first(block, vector, used_);
        else
            lamina::store(block + i * lanes, vector);
    }

    void call(Operation function, const T* values, T* results) {
        if constexpr (is_partial) {
            alignas(Vector) auto whole = std::bit_cast<std::array<T, lanes>>(read(values, 0));
            apply_function(function, whole.data(), whole.data(), lanes);
            vectors_[0] = std::bit_cast<Vector>(whole);
            store(results);
        } else {
            apply_function(function, values, results, size);
            load(results);
        }
    }

    template <class Formula, class... Blocks>
    void update(const Formula& formula, const Blocks*... blocks) {
        unrolled<count>([&](int i) { vectors_[i] = formula(vectors_[i], read(blocks, i)...); });
    }

    static Vector magnitudes(Vector x) {
        using Bits = decltype(x < Vector{});
        return Vector(Bits(x) & ~Bits(-Vector{}));
    }

    // g++ would pass the lanes of a loop through memory.
    static Vector square_roots(Vector x) {
#ifdef __AVX512F__
        if constexpr (std::is_same_v<T, float>) return _mm512_maskz_sqrt_ps(0xffff, x);
#elif defined(__AVX__)
        if constexpr (std::is_same_v<T, float>) return _mm256_sqrt_ps(x);
#endif
        for (int k = 0; k < lanes; ++k) x[k] = std::sqrt(x[k]);
        return x;
    }

    template <class Formula, class Address>
    void combine(const Formula& formula, const HostRoutine::Step& step, const Address& at) {
        if (!step.places[0].is_uniform()) {
            update(formula, at(0));
            return;
        }
        const Vector y = read(at(0), 0);
        update([&](Vector x) { return formula(x, y); });
    }

    template <class Test, class Address>
    void choose(const Test& test, const HostRoutine::Step& step, const Address& at) {
        const auto operand = [&](size_t k) {
            return [this, block = at(k), pace = step.places[k].is_uniform() ? 0 : 1](int i) {
                return read(block, i * pace);
            };
        };
        if (!step.compares_uniformly()) {
            unrolled<count>([&, y = operand(0), then = operand(1), otherwise = operand(2)](int i) {
                vectors_[i] = test(vectors_[i], y(i)) ? then(i) : otherwise(i);
            });
            return;
        }
        const Vector y = read(at(0), 0);
        const Vector then = read(at(1), 0);
        if (step.keeps_otherwise)
            update([&](Vector x) { return test(x, y) ? then : x; });
        else
            unrolled<count>(
                [&, otherwise = operand(2)](int i) { vectors_[i] = test(vectors_[i], y) ? then : otherwise(i); });
    }

    void load(const T* block) {
        unrolled<count>([&](int i) { vectors_[i] = read(block, i); });
    }

    void store(T* block) const {
        unrolled<count>([&](int i) { write(block, i, vectors_[i]); });
    }

    void add_to(T* block) const {
        unrolled<count>([&](int i) { write(block, i, read(block, i) + vectors_[i]); });
    }

    void stream(T* block) const {
        if constexpr (count == 1) {
            store(block);
        } else {
            unrolled<count>([&](int i) {
                const Vector vector = vectors_[i];
                stream_vector(block + i * lanes, &vector);
            });
        }
    }

    Index used_;
    std::array<Vector, count> vectors_{};
};

/// Takes as many whole blocks off the front of each row of the range as it has, or else what is left.
template <class T, int count, bool is_partial = false>
[[gnu::flatten, gnu::noinline]] void run_blocks(std::span<const HostRoutine::Step> steps, HostRoutine::Range& range,
                                                std::byte* temporaries) {
    const auto [begin, end, period, scratch, sums, streams, waits, rows, row_stride, result, result_stride] = range;
    constexpr Index size = Accumulator<T, count, is_partial>::size;
    const Index length = is_partial ? end - begin : (end - begin) / size * size;
    if (length == 0) return;

    // How many bytes ahead to prefetch. Whole pages would fall into the sets of the cache that are in use.
    const Index lead = rows > 1 ? 2 * row_stride * Index{sizeof(T)} : 2560;
    Accumulator<T, count, is_partial> accumulator(length);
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
                accumulator.take(step, at, first, streams, lead);
            }
            column += column + size < period ? size : size - period;
        }
    }
    range.begin += length;
    if (result) range.result = static_cast<T*>(result) + length;
}

template <class T>
[[gnu::flatten]] void run_steps(std::span<const HostRoutine::Step> steps, HostRoutine::Range& range) {
    alignas(cache_line) std::array<std::byte, HostRoutine::temporary_count * HostRoutine::block_bytes> temporaries;
    constexpr bool is_wide = vector_bytes == 64;
    if constexpr (is_wide)
        if (!range.waits_for_memory) run_blocks<T, 16>(steps, range, temporaries.data());
    run_blocks<T, 8>(steps, range, temporaries.data());
    if constexpr (is_wide) run_blocks<T, 4>(steps, range, temporaries.data());
    run_blocks<T, 1>(steps, range, temporaries.data());
    run_blocks<T, 1, true>(steps, range, temporaries.data());
    if (range.streams) finish_streaming();
}

}  // namespace LAMINA_VECTORS

void run_steps_with_avx512(std::span<const HostRoutine::Step> steps, HostRoutine::Range& range);

}  // namespace lamina
