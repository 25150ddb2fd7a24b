#pragma once

// The kernels that run a strided::Loop. Each is given a `Spec`, a struct with the loop's formula, fold, types, ranks
// and pack width as constants; extents and strides are arguments, so that one kernel serves many shapes.

#include <lamina/cuda/device/pack.cuh>

// The shared formulas, which are included next, prefer these to their own. Each is one instruction.
namespace lamina::strided {
inline float larger(float a, float b, bool propagates_nan) { return propagates_nan ? max_or_nan(a, b) : fmaxf(a, b); }
inline float smaller(float a, float b, bool propagates_nan) { return propagates_nan ? min_or_nan(a, b) : fminf(a, b); }
}  // namespace lamina::strided

#include <lamina/cuda/device/loop_arguments.cuh>

namespace lamina::cuda {

using strided::Fold;
using strided::Formula;

template <class T>
constexpr bool is_half = false;
template <>
constexpr bool is_half<Float16> = true;
template <>
constexpr bool is_half<BFloat16> = true;

/// As the CPU's `converter` does it.
template <class To, class From>
To converted(From value) {
    if constexpr (is_half<From> || is_half<To>)
        return static_cast<To>(static_cast<float>(value));
    else if constexpr (strided::is_whole<To> && !strided::is_whole<From>)
        return strided::saturated<To>(value);
    else
        return static_cast<To>(value);
}

template <class T, int lanes>
struct Values {
    T lane[lanes];
};

/// An operand's pack, or one of its elements in every lane if it is broadcast along the pack.
template <class Spec, int operand, class T, int lanes = Spec::lanes>
Values<typename Spec::Real, lanes> read(const LoopArguments& loop, const Place& place) {
    constexpr int distinct = Spec::broadcasts >> operand & 1 ? 1 : lanes;
    Values<typename Spec::Real, lanes> values{};
    if constexpr (operand <= strided::input_count(Spec::formula)) {
        const auto pack = load<distinct>(static_cast<const T*>(loop.data[operand]) + place.offsets[operand], 0);
        unrolled<lanes>([&](int i) { values.lane[i] = converted<typename Spec::Real>(pack.values[i % distinct]); });
    }
    return values;
}

/// The formula's values for one pack, and what the mirror is to hold there.
template <class Spec>
struct Evaluation {
    Values<typename Spec::Real, Spec::lanes> values;
    Pack<typename Spec::Third, Spec::lanes> mirrored;
    Place place;

    void write_mirror(const LoopArguments& loop) const {
        if constexpr (Spec::mirrors)
            store(static_cast<typename Spec::Third*>(loop.mirror) + place.offsets[3], 0, mirrored);
    }
};

template <class Spec>
Evaluation<Spec> evaluate(const LoopArguments& loop, const Place& place) {
    const auto a = read<Spec, 1, typename Spec::First>(loop, place);
    const auto b = read<Spec, 2, typename Spec::Second>(loop, place);
    const auto c = read<Spec, 3, typename Spec::Third>(loop, place);
    // Seeing that a pack starts at an even position, the compiler lets pairs of normal draws share their work.
    const unsigned first = place.offsets[0] / Spec::lanes * Spec::lanes;
    Evaluation<Spec> result{.place = place};
    unrolled<Spec::lanes>([&](int i) {
        const auto formula = [&](const auto& x, const auto& y) {
            return strided::evaluate<Spec::formula>(loop.constants, first | i, x.lane[i], y.lane[i], c.lane[i]);
        };
        result.values.lane[i] = formula(a, b);
        if constexpr (Spec::mirrors) result.mirrored.values[i] = converted<typename Spec::Third>(formula(b, a));
    });
    return result;
}

/// What the output is to hold, given the results.
template <class Spec, class T, int lanes>
auto blend(const LoopArguments& loop, const Place& place, Values<T, lanes> results) {
    using Output = typename Spec::Output;
    if constexpr (Spec::blends) {
        const auto old = read<Spec, 0, Output, lanes>(loop, place);
        unrolled<lanes>([&](int i) { results.lane[i] = blended(loop.constants, results.lane[i], old.lane[i]); });
    }
    Pack<Output, lanes> pack;
    unrolled<lanes>([&](int i) { pack.values[i] = converted<Output>(results.lane[i]); });
    return pack;
}

template <class T, int lanes>
void write(const LoopArguments& loop, const Place& place, const Pack<T, lanes>& pack) {
    store(static_cast<T*>(loop.data[0]) + place.offsets[0], 0, pack);
}

/// Each row of the grid runs one of the loops. A thread reads all its packs before it writes any, so that the reads are
/// in flight together.
template <class Spec, int packs, int count>
__global__ void __launch_bounds__(block_size) map_loop(const __grid_constant__ Values<LoopArguments, count> loops) {
    const LoopArguments& loop = loops.lane[count > 1 ? blockIdx.y : 0];
    wait_for_earlier_steps();
    const unsigned first = blockIdx.x * block_size * packs + threadIdx.x;
    Evaluation<Spec> evaluated[packs];
    Pack<typename Spec::Output, Spec::lanes> results[packs];
    if (first >= loop.kept.size) return;
    unrolled<packs>([&](int i) {
        const unsigned index = first + i * block_size;
        evaluated[i] = evaluate<Spec>(loop, loop.kept.at<Spec::kept_rank>(index < loop.kept.size ? index : first));
        results[i] = blend<Spec>(loop, evaluated[i].place, evaluated[i].values);
    });
    unrolled<packs>([&](int i) {
        if (first + i * block_size >= loop.kept.size) return;
        write(loop, evaluated[i].place, results[i]);
        evaluated[i].write_mirror(loop);
    });
}

/// A block reads a tile along its rows, where the input is dense, and writes it along its columns.
template <class Spec, int rows, int columns, int row_lanes>
__global__ void __launch_bounds__(block_size) transpose_loop(const __grid_constant__ LoopArguments loop) {
    using T = typename Spec::First;
    constexpr int lanes = Spec::lanes;
    constexpr int padding = sizeof(T) < 4 ? 4 / sizeof(T) : 1;  // Puts a row's elements in different banks.
    __shared__ T tile[columns][rows + padding];

    wait_for_earlier_steps();
    const Place origin = loop.kept.at<Spec::kept_rank>(blockIdx.x);
    const unsigned below = loop.kept.extents[0].quotient_of(blockIdx.x);
    const unsigned across = blockIdx.x - below * loop.kept.extents[0].value;
    const unsigned down = below - loop.kept.extents[1].quotient_of(below) * loop.kept.extents[1].value;
    const unsigned columns_left = loop.folded.extents[0].value - across * columns;
    const unsigned rows_left = loop.folded.extents[1].value - down * rows;

    constexpr int reads = rows * columns / row_lanes / block_size;
    const auto row_read = [](int i) { return (i * block_size + threadIdx.x) % (rows / row_lanes) * row_lanes; };
    const auto column_read = [](int i) { return (i * block_size + threadIdx.x) / (rows / row_lanes); };
    const T* input = static_cast<const T*>(loop.data[1]) + origin.offsets[1];
    Pack<T, row_lanes> packs[reads];
    unrolled<reads>([&](int i) {
        const bool inside = row_read(i) < rows_left && column_read(i) < columns_left;
        const unsigned offset = column_read(i) * loop.folded.strides[0].offsets[1] + row_read(i);
        packs[i] = load<row_lanes>(input + (inside ? offset : 0), 0);
    });
    unrolled<reads>([&](int i) {
        unrolled<row_lanes>([&](int k) { tile[column_read(i)][row_read(i) + k] = packs[i].values[k]; });
    });
    __syncthreads();

    unrolled<rows * columns / lanes / block_size>([&](int i) {
        const unsigned column = (i * block_size + threadIdx.x) % (columns / lanes) * lanes;
        const unsigned row = (i * block_size + threadIdx.x) / (columns / lanes);
        if (row >= rows_left || column >= columns_left) return;
        Values<typename Spec::Real, lanes> values;
        unrolled<lanes>([&](int k) {
            const auto value = converted<typename Spec::Real>(tile[column + k][row]);
            values.lane[k] = strided::evaluate<Spec::formula>(loop.constants, 0, value, value, value);
        });
        const Place place{origin.offsets[0] + row * loop.folded.strides[1].offsets[0] + column};
        write(loop, place, blend<Spec>(loop, place, values));
    });
}

/// The threads of a block that fold into the same outputs: a row of it or a column, whichever makes neighbouring
/// threads read neighbouring memory.
template <class Spec, bool is_row>
struct Team {
    using Partial = strided::Partial<Spec::fold, typename Spec::Real>;
    static constexpr int width = Spec::packs_folded ? 1 : Spec::lanes;
    using Partials = Values<Partial, width>;

    const LoopArguments& loop;
    unsigned size = is_row ? blockDim.x : blockDim.y;
    unsigned member = is_row ? threadIdx.x : threadIdx.y;
    unsigned output = is_row ? blockIdx.x * blockDim.y + threadIdx.y : thread_index();

    bool has_output() const { return output < loop.kept.size; }
    Partials& saved(unsigned part) const {
        return static_cast<Partials*>(loop.partials)[part * loop.kept.size + output];
    }

    static Partials empty() {
        Partials partials;
        unrolled<width>([&](int i) { partials.lane[i] = Partial::empty(); });
        return partials;
    }

    void merge(Partials& into, const Partials& other) const {
        unrolled<width>([&](int i) { into.lane[i].merge(other.lane[i], Spec::propagates_nan); });
    }

    /// Folds in the pack that comes `index`th.
    void take(Partials& into, const Values<typename Spec::Real, Spec::lanes>& values, unsigned index) const {
        if constexpr (Spec::fold == Fold::ArgMax && Spec::packs_folded) {
            // Finding a pack's largest and then its lane takes half the instructions of merging each element.
            auto largest = values.lane[0];
            unrolled<Spec::lanes - 1>(
                [&](int i) { largest = strided::larger(largest, values.lane[i + 1], Spec::propagates_nan); });
            int lane = 0;
#pragma unroll
            for (int i = Spec::lanes - 1; i >= 0; --i)
                if (values.lane[i] == largest || (Spec::propagates_nan && strided::is_nan(values.lane[i]))) lane = i;
            merge(into, {Partial::of(largest, index * Spec::lanes + lane)});
        } else {
            unrolled<Spec::lanes>(
                [&](int i) { into.lane[i % width].merge(Partial::of(values.lane[i], index), Spec::propagates_nan); });
        }
    }

    /// Merges the members' partials, always in the same order. True for the one member that then has the total.
    bool unite(Partials& own) const {
        __shared__ Partials shared[block_size];
        const unsigned thread = threadIdx.y * blockDim.x + threadIdx.x;
        for (unsigned half = size / 2; half > 0; half /= 2) {
            if (member >= half && member < 2 * half) shared[thread] = own;
            __syncthreads();
            if (member < half) merge(own, shared[thread + half * (is_row ? 1 : blockDim.x)]);
        }
        return member == 0 && has_output();
    }

    void finish(const Partials& total) const {
        const long long count = static_cast<long long>(loop.folded.size) * (Spec::lanes / width);
        Values<decltype(total.lane[0].result(loop.constants, count)), width> results;
        unrolled<width>([&](int i) { results.lane[i] = total.lane[i].result(loop.constants, count); });
        const Place place = loop.kept.at<Spec::kept_rank>(output);
        write(loop, place, blend<Spec>(loop, place, results));
    }
};

/// Each row of the grid folds one part of the elements.
template <class Spec>
__global__ void __launch_bounds__(block_size) fold_loop(const __grid_constant__ LoopArguments loop) {
    using Folders = Team<Spec, Spec::packs_folded>;
    wait_for_earlier_steps();
    const Folders team{loop};
    auto own = team.empty();

    if (team.has_output()) {
        const Place origin = loop.kept.at<Spec::kept_rank>(team.output);
        const auto fetch = [&](unsigned index) {
            return evaluate<Spec>(loop, loop.folded.at<Spec::folded_rank>(index, origin));
        };
        const auto take = [&](unsigned index, const Evaluation<Spec>& evaluated) {
            evaluated.write_mirror(loop);
            team.take(own, evaluated.values, index);
        };

        constexpr int in_flight = strided::input_count(Spec::formula) < 3 ? 4 : 2;
        const unsigned step = team.size * loop.parts;
        unsigned index = blockIdx.y * team.size + team.member;
        for (; index + (in_flight - 1) * step < loop.folded.size; index += in_flight * step) {
            Evaluation<Spec> evaluated[in_flight];
            unrolled<in_flight>([&](int i) { evaluated[i] = fetch(index + i * step); });
            unrolled<in_flight>([&](int i) { take(index + i * step, evaluated[i]); });
        }
        for (; index < loop.folded.size; index += step) take(index, fetch(index));
    }

    if (!team.unite(own)) return;
    if (loop.parts == 1)
        team.finish(own);
    else
        team.saved(blockIdx.y) = own;
}

template <class Spec>
__global__ void __launch_bounds__(block_size) merge_parts(const __grid_constant__ LoopArguments loop) {
    wait_for_earlier_steps();
    const Team<Spec, true> team{loop};
    auto own = team.empty();
    if (team.has_output())
        for (unsigned part = team.member; part < loop.parts; part += team.size) team.merge(own, team.saved(part));
    if (team.unite(own)) team.finish(own);
}

}  // namespace lamina::cuda
