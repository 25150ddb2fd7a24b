#pragma once

// The passes of a convolution whose weights fit in shared memory, as patch_layout.cuh describes. Besides what patch.cuh
// needs, `Pass` says whether it `is_transposed`, whether a block `takes_one_tile`, and whether its
// `weights_are_ready` before the step before it ends.

#include <lamina/cuda/device/ending.cuh>
#include <lamina/cuda/device/patch.cuh>

template <class T>
__forceinline__ T* block_memory() {
    extern __shared__ uint4 cells[];
    return reinterpret_cast<T*>(cells);
}

template <class Pass, class T, class Weights>
__forceinline__ void multiply_patch(const T* patch, const Weights& weights, T* results) {
    constexpr PatchLayout shape = Pass::layout();
    const AlongDepth pixels{patch, [](int result) { return Pass::layout().result_offset(result); },
                            [](int k) { return Pass::layout().depth_offset(k); }};
#pragma unroll 1
    for (unsigned part = threadIdx.x / 32; part < shape.result_parts() * shape.filter_parts(); part += shape.warps) {
        WarpProduct<T, shape.warp_others, shape.warp_filters> product(
            part / shape.filter_parts() * shape.warp_others * fragment_side,
            part % shape.filter_parts() * shape.warp_filters * fragment_side);
        unrolled<shape.depth() / fragment_depth<T>>(
            [&](int step) { product.add(pixels, weights, step * fragment_depth<T>); });
        product.for_each_pair([&](int result, int filter, const Pack<float, 2>& pair) {
            if (result < Pass::layout().results())
                store(results + result * Pass::layout().result_pitch() + filter, 0, rounded<T>(pair));
        });
    }
}

/// Takes a tile's results through `formulas`: a Pooling, and then an epilogue.
template <class Pass, class T, class Formulas, class Crew>
__forceinline__ void finish_tile(const Tile<Pass>& tile, const T* results, const Formulas& formulas, const Crew& crew,
                                 const Channels<Formulas>& channels, Sums<Formulas::sum_count, Formulas::lanes>& sums) {
    constexpr PatchLayout shape = Pass::layout();
    constexpr unsigned windows = shape.rows.pooled * shape.columns.pooled;
    constexpr int depth = Formulas::load_count <= 2 ? 4 : Formulas::load_count == 3 ? 2 : 1;
    const Corner corner = tile.first_result();
    const auto read = [&](WindowCell at) {
        const int result = (at.row - corner.row) * Pass::layout().columns.results() + at.column - corner.column;
        return load<Formulas::lanes>(results + result * Pass::layout().result_pitch(), crew.column);
    };

    constexpr unsigned step = shape.threads() / (shape.tile_filters / Formulas::lanes);
    constexpr int rows = shape.rows.pool.output;
    constexpr int columns = shape.columns.pool.output;
#pragma unroll 1
    for (unsigned first = crew.row; first < windows; first += depth * step) {
        typename Formulas::Packs packs[depth];
        unsigned indices[depth];
        bool exists[depth];
        unrolled<depth>([&](int i) {
            constexpr bool has_whole_batches = windows % (depth * step) == 0;
            const unsigned number = first + i * step;
            const WindowCell at = tile.window(has_whole_batches ? number : min(number, windows - 1));
            exists[i] = (has_whole_batches || number < windows) &
                        (rows % Pass::layout().rows.pooled == 0 || at.row < rows) &
                        (columns % Pass::layout().columns.pooled == 0 || at.column < columns);
            indices[i] = ((corner.sample * rows + at.row) * columns + at.column) * crew.packs_in_row + crew.pack();
            packs[i].first = formulas.first.gather(at, read);
            if (exists[i]) packs[i].second = formulas.second.read(indices[i]);
        });
        unrolled<depth>([&](int i) {
            if (exists[i]) formulas.compute(indices[i], packs[i], channels.lanes, sums);
        });
    }
}

/// The forward pass or, transposed, the input's delta.
template <class Pass, class Input, class Formulas>
__global__ void __launch_bounds__(Pass::layout().threads(), 16 / Pass::layout().warps)
    convolve(const Images<Input> input, const typename Pass::T* weights, unsigned samples, const Formulas formulas,
             const Meeting meeting) {
    using T = typename Pass::T;
    constexpr PatchLayout shape = Pass::layout();
    T* const patch = block_memory<T>();
    T* const results = patch + shape.patch_size();

    if constexpr (!Pass::weights_are_ready) wait_for_earlier_steps();
    const auto filters = [&] {
        T* const shared = results + Pass::layout().results_size();
        if constexpr (Pass::is_transposed)
            return stage_transposed_weights<Pass>(shared, weights);
        else
            return stage_weights<Pass>(shared, weights);
    }();
    if constexpr (Pass::weights_are_ready) wait_for_earlier_steps();

    constexpr unsigned columns = shape.tile_filters / Formulas::lanes;
    const auto barrier = [] { __syncthreads(); };
    const Crew<decltype(barrier)> crew{threadIdx.x % columns,           columns,
                                       threadIdx.x / columns,           shape.threads() / columns,
                                       shape.filters / Formulas::lanes, barrier};
    const Channels channels(formulas, min(crew.pack(), crew.packs_in_row - 1));
    Sums<Formulas::sum_count, Formulas::lanes> sums;

    const auto multiply = [&] {
        wait_for_cells();
        multiply_patch<Pass>(patch, filters, results);
        __syncthreads();
    };
    const auto finish = [&](unsigned number) {
        if (crew.active() && crew.row < crew.rows)
            finish_tile(Tile<Pass>(number), results, formulas, crew, channels, sums);
    };
    if constexpr (Pass::takes_one_tile) {
        Tile<Pass>(blockIdx.y).stage_patch(patch, input);
        multiply();
        finish(blockIdx.y);
    } else {
        // Each patch is on its way while the tile before it is finished.
        for (unsigned number = blockIdx.y;; number += gridDim.y) {
            const bool has_more = number < samples * shape.tiles();
            if (has_more) Tile<Pass>(number).stage_patch(patch, input);
            if (number != blockIdx.y) finish(number - gridDim.y);
            if (!has_more) break;
            if (number + gridDim.y < samples * shape.tiles()) Tile<Pass>(number + gridDim.y).prefetch_patch(input);
            multiply();
        }
    }
    if constexpr (Formulas::has_ending)
        Ending<Formulas, decltype(barrier)>(crew, block_memory<float>(), sums).run(formulas, meeting);
}

/// Adds up the warps' shares of a block's gradient, and writes it without its padding.
template <class Pass>
__forceinline__ void store_gradient(const float* shares, float* gradient) {
    constexpr PatchLayout shape = Pass::layout();
    constexpr int lanes = shape.pixel_values() % 4 == 0 ? 4 : 1;
    constexpr int packs = shape.fan_in() / lanes;
    Table<shape.tile_filters, packs, shape.threads(), 4>::for_each([&](int row, unsigned pack) {
        constexpr PatchLayout shape = Pass::layout();
        const float* terms = shares + row * shape.gradient_pitch() +
                             pack * lanes / shape.pixel_values() * shape.tap_depth() +
                             pack * lanes % shape.pixel_values();
        Pack<float, lanes> total = load<lanes>(terms, 0);
#pragma unroll
        for (int share = 1; share < shape.shares(); ++share) {
            const Pack<float, lanes> term = load<lanes>(terms + share * shape.gradient_size(), 0);
            unrolled<lanes>([&](int lane) { total.values[lane] += term[lane]; });
        }
        if (const int filter = Tile<Pass>::first_filter() + row; filter < shape.filters)
            store(gradient, filter * packs + pack, total);
    });
}

/// Writes the weights' gradient over the tiles of each row of the grid, as a row of `partial_sums`.
template <class Pass, class Input, class Output>
__global__ void __launch_bounds__(Pass::layout().threads(), 16 / Pass::layout().warps)
    convolve_gradient(const Images<Input> input, const Images<Output> output_delta, unsigned samples,
                      float* partial_sums) {
    using T = typename Pass::T;
    constexpr PatchLayout shape = Pass::layout();
    constexpr int pitch = shape.result_pitch();
    T* const patch = block_memory<T>();
    T* const deltas = patch + shape.patch_size();
    const AlongSide by_filter{deltas, [](int filter) { return filter; }, [](int result) { return result * pitch; }};
    const AlongSide by_depth{patch, [](int k) { return Pass::layout().depth_offset(k); },
                             [](int result) { return Pass::layout().result_offset(result); }};

    const unsigned warp = threadIdx.x / 32;
    const unsigned share = warp / (shape.filter_parts() * shape.depth_parts());
    WarpProduct<T, shape.warp_filters, shape.warp_others> product(
        warp % shape.filter_parts() * shape.warp_filters * fragment_side,
        warp / shape.filter_parts() % shape.depth_parts() * shape.warp_others * fragment_side);

    for (int i = shape.results() * pitch + threadIdx.x; i < shape.results_size(); i += shape.threads()) deltas[i] = T{};
    wait_for_earlier_steps();

    for (unsigned number = blockIdx.y; number < samples * shape.tiles(); number += gridDim.y) {
        // Whichever is copied in the background goes first.
        const Tile<Pass> tile(number);
        if constexpr (!shape.folded) tile.stage_patch(patch, input);
        output_delta.template stage<shape.rows.results(), shape.columns.results(), shape.tile_filters / shape.lanes,
                                    shape.threads()>({deltas, shape.columns.results() * pitch, pitch},
                                                     tile.first_result());
        if constexpr (shape.folded) tile.stage_patch(patch, input);
        wait_for_cells();
        if (!Pass::takes_one_tile && number + gridDim.y < samples * shape.tiles()) {
            const Tile<Pass> next(number + gridDim.y);
            next.prefetch_patch(input);
            output_delta.template prefetch<shape.rows.results(), shape.columns.results(), shape.threads()>(
                next.first_result());
        }
        if (share < shape.shares()) {
#pragma unroll 2
            for (int result = share * fragment_depth<T>; result < shape.results();
                 result += shape.shares() * fragment_depth<T>)
                product.add(by_filter, by_depth, result);
        }
        __syncthreads();
        if constexpr (Pass::takes_one_tile) break;
    }

    float* const shares = block_memory<float>();
    if (share < shape.shares())
        product.for_each_pair([&](int filter, int k, const Pack<float, 2>& pair) {
            store(shares + share * Pass::layout().gradient_size() + filter * Pass::layout().gradient_pitch() + k, 0,
                  pair);
        });
    __syncthreads();
    store_gradient<Pass>(shares, partial_sums + blockIdx.y * (shape.filters * shape.fan_in()));
}
