#pragma once

// Products and convolutions on Hopper, with a sweep as their epilogue.
//
// A block keeps to one band of columns, chosen by x, and walks through tiles of rows, divided by y. Three kinds of
// warp group work at once: a loader has the copy engine fill a ring of stages; a team multiplies them, and puts each
// finished slab of 64 rows on a shelf; and a crew sweeps the slabs, with its sums in registers throughout.
//
// A `Product` is a printed struct with the element `Type`, the `tiling`, whether the walk `has_phases`, whether the
// weights are `transposed`, with their columns side by side, and `multiply`, which is the tensor cores' instruction for
// all that.

#include <lamina/cuda/device/ending.cuh>
#include <lamina/cuda/device/hopper.cuh>
#include <lamina/cuda/device/product_arguments.cuh>

using lamina::cuda::ProductRing;
using lamina::cuda::ProductTiling;
using lamina::cuda::ProductWalk;

extern __shared__ __align__(1024) unsigned char product_memory[];

/// What all the warp groups of a block agree on.
template <class Product>
struct Block {
    static constexpr ProductTiling tiling = Product::tiling;
    static constexpr unsigned slab_rows = ProductTiling::slab_rows;
    static constexpr unsigned line_bytes = ProductTiling::line_bytes;

    // Transposed weights come in panels of up to 64 columns.
    static constexpr unsigned panel_columns = tiling.width < 64 ? tiling.width : 64;
    static constexpr unsigned panel_line_bytes = 2 * panel_columns;
    static constexpr unsigned panel_bytes = panel_columns * line_bytes;

    const ProductWalk& walk;
    const ProductRing ring;

    static Signal signal(unsigned kind, unsigned i) {
        return {shared_address(product_memory) + (kind * ProductTiling::most_stages + i) * 8};
    }
    static Signal stage_full(unsigned stage) { return signal(0, stage); }
    static Signal stage_free(unsigned stage) { return signal(1, stage); }
    static Signal slab_ready(unsigned slab) { return signal(2, slab % tiling.shelves); }
    static Signal shelf_free(unsigned slab) { return signal(3, slab % tiling.shelves); }
    static unsigned lap_of(unsigned slab) { return slab / tiling.shelves % 2; }

    static unsigned shelf(unsigned slab, unsigned split) {
        return ProductTiling::first_shelf + (slab % tiling.shelves * tiling.splits + split) * tiling.shelf_bytes();
    }
    static unsigned source(unsigned stage) {
        return shared_address(product_memory) + tiling.first_stage() + stage * tiling.source_bytes();
    }
    unsigned weights(unsigned stage, unsigned step) const {
        return source(ring.stages) + (ring.keeps_weights ? step : stage) * tiling.weight_bytes();
    }

    /// The first step of a phase that falls to a block of the cluster.
    unsigned first_step(unsigned phase, unsigned split) const {
        const unsigned first = walk.steps_before(phase);
        return first + (walk.steps_before(phase + 1) - first) * split / tiling.splits;
    }
    static unsigned split() { return tiling.splits > 1 ? blockIdx.z : 0; }

    template <class Action>
    __forceinline__ void for_each_tile(const Action& action) const {
        for (unsigned row = blockIdx.y * tiling.height(); row < walk.rows; row += gridDim.y * tiling.height())
            for (unsigned phase = 0; phase < (Product::has_phases ? walk.phases() : 1); ++phase) action(row, phase);
    }
};

struct RingPlace {
    unsigned stage = 0;
    unsigned lap = 0;

    void advance(unsigned stages) {
        if (++stage < stages) return;
        stage = 0;
        lap ^= 1;
    }
};

struct Pixel {
    unsigned sample, down, across;

    Pixel(const ProductWalk& walk, unsigned row) {
        const unsigned line = walk.across.places.quotient_of(row);
        across = row - line * walk.across.places.value;
        sample = walk.down.places.quotient_of(line);
        down = line - sample * walk.down.places.value;
    }
};

template <class Product>
__forceinline__ void load_stages(const Block<Product>& block, const TensorMap& source, const TensorMap& weights) {
    using B = Block<Product>;
    static constexpr ProductTiling tiling = Product::tiling;
    const ProductWalk& walk = block.walk;
    const unsigned first_column = blockIdx.x * tiling.width;

    RingPlace place;
    block.for_each_tile([&](unsigned row, unsigned phase) {
        const Pixel pixel(walk, row);
        const int left = walk.across.first + pixel.across * walk.across.stride;
        const int top = walk.down.first + pixel.down * walk.down.stride;
        const bool loads_weights = !block.ring.keeps_weights || row == blockIdx.y * tiling.height();

        unsigned step = block.first_step(phase, B::split());
        unsigned tap_index = tiling.splits > 1 ? step / walk.lines : walk.first_tap[phase];
        unsigned line = step - tap_index * walk.lines;
#pragma unroll 1
        for (const unsigned end = block.first_step(phase, B::split() + 1); step < end; ++step) {
            const ProductWalk::Tap tap = walk.taps[tap_index];
            const unsigned depth = line * (B::line_bytes / tiling.element_bytes);
            const Signal full = B::stage_full(place.stage);
            B::stage_free(place.stage).wait(place.lap ^ 1);
            full.announce(tiling.source_bytes() + (loads_weights ? tiling.weight_bytes() : 0));

            if (walk.is_plain)
                source.copy_box(B::source(place.stage), full, depth, 0, row);
            else
                source.copy_tap(B::source(place.stage), full, depth, left, top, pixel.sample, tap.across, tap.down);

            const unsigned destination = block.weights(place.stage, step);
            if (loads_weights && !Product::transposed)
                weights.copy_box(destination, full, depth, tap.number, first_column);
            if (loads_weights && Product::transposed)
                unrolled<tiling.width / B::panel_columns>([&](int panel) {
                    weights.copy_box(destination + panel * B::panel_bytes, full,
                                     first_column + panel * B::panel_columns, tap.number, depth);
                });

            place.advance(block.ring.stages);
            if (++line == walk.lines) line = 0, ++tap_index;
        }
    });
}

/// Each warp holds 16 of the slab's rows, in the tensor cores' order.
template <class Product, int count>
__forceinline__ void shelve(const float (&sums)[count], unsigned slab) {
    using B = Block<Product>;
    static constexpr ProductTiling tiling = Product::tiling;
    constexpr unsigned pitch = tiling.shelf_pitch();
    const unsigned lane = threadIdx.x % 32;
    const unsigned first_row =
        shared_address(product_memory) + B::shelf(slab, B::split()) + threadIdx.x % warp_group / 32 * 16 * pitch;

    B::shelf_free(slab).wait(B::lap_of(slab) ^ 1);
    if constexpr (tiling.shelved_bytes() == 2) {
        const unsigned address = first_row + lane % 16 * pitch + lane / 16 * 16;
        unrolled<count / 8>([&](int i) {
            const auto pair = [&](int k) { return Product::Type::pair(sums[8 * i + k], sums[8 * i + k + 1]); };
            asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(address + 32 * i),
                         "r"(pair(0)), "r"(pair(2)), "r"(pair(4)), "r"(pair(6))
                         : "memory");
        });
    } else {
        const unsigned own = first_row + lane / 4 * pitch + lane % 4 * 8;
        const unsigned address = tiling.splits > 1 ? in_block(own, 0) : own;
        unrolled<count / 2>([&](int i) {
            const unsigned place = address + i % 2 * 8 * pitch + i / 2 * 32;
            if constexpr (tiling.splits > 1)
                asm volatile("st.shared::cluster.v2.f32 [%0], {%1, %2};" ::"r"(place), "f"(sums[2 * i]),
                             "f"(sums[2 * i + 1])
                             : "memory");
            else
                asm volatile("st.shared.v2.f32 [%0], {%1, %2};" ::"r"(place), "f"(sums[2 * i]), "f"(sums[2 * i + 1])
                             : "memory");
        });
    }
    __syncwarp();
    if (lane == 0) tiling.splits > 1 ? B::slab_ready(slab).arrive_in_block(0) : B::slab_ready(slab).arrive();
}

template <class Product>
__forceinline__ void multiply_stages(const Block<Product>& block) {
    using B = Block<Product>;
    static constexpr ProductTiling tiling = Product::tiling;
    constexpr unsigned slab_bytes = B::slab_rows * B::line_bytes;
    constexpr unsigned bite_bytes = 32;  // The depth of one instruction.
    constexpr unsigned weight_bite_bytes = Product::transposed ? 16 * B::panel_line_bytes : bite_bytes;

    RingPlace place;
    unsigned slab = 0;
    block.for_each_tile([&](unsigned /*row*/, unsigned phase) {
        float sums[tiling.slabs][tiling.width / 2] = {};
        const unsigned first = block.first_step(phase, B::split());
        const unsigned end = block.first_step(phase, B::split() + 1);
        unsigned last_stage = 0;
        const auto release = [&](unsigned step) {
            if (step > first && threadIdx.x % 32 == 0) B::stage_free(last_stage).arrive();
        };

        unrolled<tiling.slabs>([&](int i) { pin(sums[i]); });
#pragma unroll 1
        for (unsigned step = first; step < end; ++step) {
            const unsigned long long a = matrix_at<B::line_bytes>(B::source(place.stage));
            const unsigned weights = block.weights(place.stage, step);
            B::stage_full(place.stage).wait(place.lap);
            begin_products();
            unrolled<B::line_bytes / bite_bytes>([&](int bite) {
                const unsigned long long b = Product::transposed
                                                 ? matrix_at<B::panel_line_bytes, B::panel_bytes>(weights)
                                                 : matrix_at<B::line_bytes>(weights);
                unrolled<tiling.slabs>([&](int i) {
                    Product::multiply(sums[i], a + (i * slab_bytes + bite * bite_bytes) / 16,
                                      b + bite * weight_bite_bytes / 16);
                });
            });
            end_products();
            await_products<1>();
            release(step);
            last_stage = place.stage;
            place.advance(block.ring.stages);
        }
        await_products<0>();
        release(end);

        unrolled<tiling.slabs>([&](int i) {
            pin(sums[i]);
            shelve<Product>(sums[i], slab + i);
        });
        slab += tiling.slabs;
    });
}

/// A row of one of the block's tiles. It goes through them in the order of `for_each_tile`.
template <class Product>
struct RowCursor {
    static constexpr unsigned height = Product::tiling.height();
    static constexpr unsigned nowhere = ~0U;

    unsigned row = blockIdx.y * height;
    unsigned down = 0, across = 0;  // The phase.

    __forceinline__ void advance(const ProductWalk& walk, unsigned rows) {
        if ((row += rows) % height != 0) return;
        row -= height;
        if constexpr (Product::has_phases) {
            if (++across < walk.across.phases) return;
            across = 0;
            if (++down < walk.down.phases) return;
            down = 0;
        }
        row += gridDim.y * height;
    }

    bool has_ended(const ProductWalk& walk) const { return row / height * height >= walk.rows; }

    /// Where a pack lies in the result, so many rows further on; or nowhere.
    __forceinline__ unsigned index_of(const ProductWalk& walk, unsigned further, unsigned pack, unsigned packs) const {
        bool exists = row + further < walk.rows && pack < packs;
        unsigned result_row = row + further;
        if constexpr (Product::has_phases) {
            const Pixel pixel(walk, row + further);
            const unsigned y = pixel.down * walk.down.phases + down;
            const unsigned x = pixel.across * walk.across.phases + across;
            exists = exists && y < walk.down.result && x < walk.across.result;
            result_row = (pixel.sample * walk.down.result + y) * walk.across.result + x;
        }
        return exists ? result_row * packs + pack : nowhere;
    }
};

/// Asks the cache for what the epilogue will read in a slab, 64 bytes to a thread.
template <class Product, class Formulas>
__forceinline__ void prefetch_slab(const ProductWalk& walk, const Formulas& formulas, const RowCursor<Product>& slab) {
    static constexpr ProductTiling tiling = Product::tiling;
    constexpr unsigned threads = tiling.crews * warp_group;
    constexpr unsigned pieces = tiling.width * tiling.element_bytes / 64;
    const unsigned column = blockIdx.x * tiling.width + threadIdx.x % pieces * (tiling.width / pieces);
    unrolled<ProductTiling::slab_rows * pieces / threads + (ProductTiling::slab_rows * pieces < threads)>([&](int i) {
        const unsigned row = (i * threads + threadIdx.x) / pieces;
        const unsigned index = slab.index_of(walk, row, column / Formulas::lanes, walk.columns / Formulas::lanes);
        if (index != slab.nowhere && row < ProductTiling::slab_rows) formulas.prefetch(index, 1);
    });
}

template <class Product, int lanes>
__forceinline__ auto take_from_shelf(unsigned slab, unsigned row, unsigned pack) {
    static constexpr ProductTiling tiling = Product::tiling;
    const auto part = [&](unsigned split) {
        return product_memory + Block<Product>::shelf(slab, split) + row * tiling.shelf_pitch();
    };
    if constexpr (tiling.splits == 1) {
        return load<lanes>(reinterpret_cast<const typename Product::Type*>(part(0)), pack);
    } else {
        Pack<float, lanes> total{};
        unrolled<tiling.splits>([&](int split) {
            const Pack<float, lanes> values = load<lanes>(reinterpret_cast<const float*>(part(split)), pack);
            unrolled<lanes>([&](int lane) { total.values[lane] += values[lane]; });
        });
        return rounded<typename Product::Type>(total);
    }
}

template <class Product, class Formulas>
__forceinline__ void sweep_slabs(const Block<Product>& block, const Formulas& formulas, const Meeting& meeting) {
    using B = Block<Product>;
    static constexpr ProductTiling tiling = Product::tiling;
    constexpr int lanes = Formulas::lanes;
    constexpr unsigned threads = tiling.crews * warp_group;
    constexpr unsigned columns = tiling.width / lanes;
    constexpr unsigned rows = threads / columns;
    constexpr unsigned most_at_once = (Formulas::load_count <= 3 ? 4 : 2) * (lanes * tiling.element_bytes < 16 ? 2 : 1);
    constexpr unsigned at_once = B::slab_rows / rows < most_at_once ? B::slab_rows / rows : most_at_once;

    const ProductWalk& walk = block.walk;
    const auto barrier = [] { asm volatile("bar.sync 1, %0;" ::"n"(threads) : "memory"); };
    const Crew<decltype(barrier)> crew{threadIdx.x % columns, columns, threadIdx.x / columns, rows,
                                       walk.columns / lanes,  barrier};
    const Channels channels(formulas, crew.active() ? crew.pack() : 0);
    Sums<Formulas::sum_count, lanes> sums;

    // The other tensors are read a turn ahead, and sent for `lead` slabs ahead.
    constexpr int lead = 2;
    RowCursor<Product> now, next, ahead;
    unsigned indices[at_once];
    typename Formulas::Packs packs[at_once];
    const auto read_next = [&](int i) {
        indices[i] = next.index_of(walk, i * rows + crew.row, crew.pack(), crew.packs_in_row);
        packs[i] = formulas.read(indices[i] == next.nowhere ? 0 : indices[i]);
    };
    const auto prefetch = [&] {
        ahead.advance(walk, B::slab_rows);
        if constexpr (Formulas::load_count > 0) prefetch_slab(walk, formulas, ahead);
    };
    unrolled<at_once>(read_next);
    unrolled<lead - 1>([&](int) { prefetch(); });

#pragma unroll 1
    for (unsigned slab = 0; !now.has_ended(walk); now = next) {
        const unsigned row = at_once * rows == B::slab_rows ? 0 : now.row % B::slab_rows;
        next.advance(walk, at_once * rows);
        if (row == 0) {
            prefetch();
            tiling.splits > 1 ? B::slab_ready(slab).wait_for_cluster(0) : B::slab_ready(slab).wait(B::lap_of(slab));
        }
        Pack<typename Product::Type, lanes> given[at_once];
        unrolled<at_once>(
            [&](int i) { given[i] = take_from_shelf<Product, lanes>(slab, row + i * rows + crew.row, crew.column); });
        if (row + at_once * rows == B::slab_rows) {
            __syncwarp();
            if (threadIdx.x % 32 == 0) B::shelf_free(slab).arrive();
            ++slab;
        }

        unrolled<at_once>([&](int i) {
            if (indices[i] != now.nowhere) formulas.compute(indices[i], packs[i], channels.lanes, sums, given[i]);
            read_next(i);
        });
    }

    if constexpr (Formulas::has_ending) {
        float* const spent_stages = reinterpret_cast<float*>(product_memory + tiling.first_stage());
        Ending<Formulas, decltype(barrier)>(crew, spent_stages, sums).run(formulas, meeting);
    }
}

/// Memory that the blocks bring into the cache between them, while the step before is still at work.
struct Foresight {
    const char* first;
    unsigned bytes;

    void prefetch() const {
        const unsigned block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
        const unsigned threads = gridDim.x * gridDim.y * gridDim.z * blockDim.x;
        for (unsigned line = block * blockDim.x + threadIdx.x; line * 128 < bytes; line += threads)
            prefetch_elements(first + line * 128, 1);
    }
};

template <class Product, class Formulas>
__global__ void __launch_bounds__(Product::tiling.groups() * warp_group, Product::tiling.resident)
    product(const __grid_constant__ TensorMap source, const __grid_constant__ TensorMap weights,
            const __grid_constant__ ProductWalk walk, const ProductRing ring, const Foresight foresight,
            const __grid_constant__ Formulas formulas, const Meeting meeting) {
    using B = Block<Product>;
    static constexpr ProductTiling tiling = Product::tiling;
    constexpr unsigned warps = warp_group / 32;
    if (threadIdx.x < ProductTiling::most_stages) {
        B::stage_full(threadIdx.x).expect_arrivals(1);
        B::stage_free(threadIdx.x).expect_arrivals(warps);
        if (threadIdx.x < tiling.shelves) {
            B::slab_ready(threadIdx.x).expect_arrivals(tiling.splits * warps);
            B::shelf_free(threadIdx.x).expect_arrivals(tiling.crews * warps);
        }
        publish_signals();
    }
    if (threadIdx.x == 32) source.prefetch(), weights.prefetch();
    foresight.prefetch();
    tiling.splits > 1 ? synchronize_cluster() : __syncthreads();

    constexpr int loader_registers = 32;
    constexpr int team_registers = tiling.slabs * tiling.width / 2 + 32;
    constexpr int spare = tiling.groups() * tiling.registers() - loader_registers - team_registers;
    constexpr int crew_registers = spare / tiling.crews / 8 * 8;

    const B block{walk, ring};
    const unsigned group = __shfl_sync(~0U, threadIdx.x / warp_group, 0);
    if (group < tiling.crews) {
        resize_registers<tiling.registers(), crew_registers>();
        wait_for_earlier_steps();
        if (B::split() == 0) sweep_slabs(block, formulas, meeting);
    } else if (group == tiling.crews) {
        resize_registers<tiling.registers(), team_registers>();
        multiply_stages(block);
    } else {
        resize_registers<tiling.registers(), loader_registers>();
        wait_for_earlier_steps();
        if (threadIdx.x % warp_group == 0) load_stages(block, source, weights);
    }
}
