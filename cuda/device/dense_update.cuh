#pragma once

// The weights' gradients and their update, in jobs: a patch of tiles of a matrix, or 64 values of a vector. The warps
// of a block each sum a share of the batch, and then each thread applies the rule to its own weights.

#include <lamina/cuda/device/dense_losses.cuh>

namespace dense {

/// What the rules work out once for a step, such as the rate.
template <class Net>
struct Settings {
    typename Net::MatrixRule::Channel matrices;
    typename Net::VectorRule::Channel vectors;
};

template <class Net>
struct UpdateMemory {
    static constexpr int tiles = Net::job_units * Net::job_inputs;

    alignas(16) float parts[warps][tiles * block_size];         ///< Of the gradients.
    alignas(16) typename Net::T weights[tiles][2][block_size];  ///< As they are and transposed.
};

template <class Net>
class Updater {
    using T = typename Net::T;
    using MatrixRule = typename Net::MatrixRule;
    using VectorRule = typename Net::VectorRule;
    static constexpr int down = Net::job_units, across = Net::job_inputs, tiles = down * across;
    static_assert(block_size == fragment_side * fragment_side, "each thread has one weight of a tile");

public:
    __forceinline__ Updater(const Net& net, UpdateMemory<Net>& memory)
        : net_(net), exchange_(net.exchange), memory_(memory) {}

    /// Rows are dealt from the first block on and jobs from the last, so a block has both only if blocks are short.
    static __forceinline__ unsigned first_job() { return gridDim.x - 1 - blockIdx.x; }

    __forceinline__ void publish_first_weights() {
        for (unsigned job = first_job(); job < exchange_.matrix_jobs; job += gridDim.x) {
            const Patch patch = patch_of(job);
            const T* const values = static_cast<const T*>(patch.matrix.values);
            unrolled<tiles>([&](int tile) { stage(patch, tile, static_cast<float>(values[patch.index(tile)])); });
            publish(patch);
            synchronize_workers();
        }
        exchange_.weights_ready.signal_for_workers();
    }

    __forceinline__ void run_step(unsigned step) {
        Sums<MatrixRule::sum_count, 1> matrix_sums;
        Sums<VectorRule::sum_count, 1> vector_sums;
        for (unsigned job = first_job(); job < exchange_.jobs; job += gridDim.x) {
            if (job < exchange_.matrix_jobs)
                update_patch(job, step, matrix_sums);
            else if constexpr (Net::vector_count > 0)
                update_vector(job, step, vector_sums);
        }
        publish_penalties(matrix_sums, 0);
        publish_penalties(vector_sums, MatrixRule::sum_count);
        exchange_.weights_ready.signal_for_workers();
    }

private:
    // This thread's weight in a tile, in the order in which a warp holds its sums.
    static __forceinline__ int own_unit() { return threadIdx.x % 128 / 16 + threadIdx.x % 4 / 2 * 8; }
    static __forceinline__ int own_input() { return threadIdx.x / 128 * 8 + threadIdx.x / 4 % 4 * 2 + threadIdx.x % 2; }

    struct Patch {
        Matrix matrix;
        bool is_of_first_layer;
        unsigned unit_tiles;
        unsigned input_tiles;
        unsigned first_unit_tile;
        unsigned first_input_tile;

        __forceinline__ unsigned unit(int tile) const {
            return (first_unit_tile + tile / across) * fragment_side + own_unit();
        }
        __forceinline__ unsigned input(int tile) const {
            return (first_input_tile + tile % across) * fragment_side + own_input();
        }
        __forceinline__ bool has(int tile) const { return unit(tile) < matrix.units && input(tile) < matrix.inputs; }

        // Past the edge, a thread repeats the work of the one at the edge. With no branches, its tiles overlap.
        __forceinline__ unsigned kept_unit(int tile) const { return min(unit(tile), matrix.units - 1); }
        __forceinline__ unsigned kept_input(int tile) const { return min(input(tile), matrix.inputs - 1); }
        __forceinline__ unsigned index(int tile) const { return kept_unit(tile) * matrix.inputs + kept_input(tile); }

        /// Among a warp's parts of the gradients.
        __forceinline__ unsigned part(int tile) const {
            const unsigned i = kept_unit(tile) - first_unit_tile * fragment_side;
            const unsigned j = kept_input(tile) - first_input_tile * fragment_side;
            return (i / 16 * across + j / 16) * block_size + j / 8 % 2 * 128 + i % 8 * 16 + j % 8 / 2 * 4 +
                   i / 8 % 2 * 2 + j % 2;
        }
    };

    template <int count, class Entry>
    static __forceinline__ int owner_of(unsigned job, const Entry* entries) {
        int position = 0;
        unrolled<count - 1>([&](int i) { position += job >= entries[i + 1].first_job; });
        return position;
    }

    __forceinline__ Patch patch_of(unsigned job) const {
        const int layer = owner_of<Net::depth>(job, net_.matrices);
        const Matrix& matrix = net_.matrices[layer];
        const unsigned unit_tiles = tiles_of(matrix.units);
        const unsigned input_tiles = tiles_of(matrix.inputs);
        const unsigned place = job - matrix.first_job, in_row = parts_of(input_tiles, across);
        return {matrix, layer == 0, unit_tiles, input_tiles, place / in_row * down, place % in_row * across};
    }

    __forceinline__ Settings<Net> wait_for_rows(unsigned job, unsigned step) const {
        if (job == first_job()) exchange_.rows_done.wait_for_workers(step);
        return static_cast<const Settings<Net>*>(exchange_.settings)[step % 2];
    }

    __forceinline__ void update_patch(unsigned job, unsigned step, Sums<MatrixRule::sum_count, 1>& sums) {
        const Patch patch = patch_of(job);
        const MatrixRule& rule = net_.matrix_rule;
        typename MatrixRule::Packs state[tiles];
        unrolled<tiles>([&](int tile) { state[tile] = rule.read(patch.matrix.parameter + patch.index(tile)); });

        const Settings<Net> settings = wait_for_rows(job, step);
        multiply(patch, step);
        synchronize_workers();
        Pack<float, 1> gradients[tiles] = {};
        unrolled<tiles * warps>(
            [&](int i) { gradients[i / warps].values[0] += memory_.parts[i % warps][patch.part(i / warps)]; });
        unrolled<tiles>([&](int tile) {
            Sums<MatrixRule::sum_count, 1> terms;
            const unsigned index = patch.matrix.parameter + patch.index(tile);
            stage(patch, tile, rule.compute(index, state[tile], {settings.matrices}, terms, gradients[tile])[0]);
            terms.for_each([&](int sum, int, float term) { sums.values[sum][0] += patch.has(tile) ? term : 0; });
        });
        publish(patch);
    }

    /// The depth of this product is the batch, in any order as long as both operands keep it.
    __forceinline__ void multiply(const Patch& patch, unsigned step) {
        constexpr bool has_pairs = sizeof(T) == 2;
        const unsigned fragments = exchange_.groups * group_rows / fragment_depth<T>;
        const int lane = warp_lane();
        const int cell = has_pairs ? lane / 2 % 2 * 16 + lane / 4 * 2 + lane % 2 : lane;
        const unsigned activations = patch.is_of_first_layer ? step % 2 * patch.input_tiles : patch.matrix.activations;

        struct Operands {
            Share shares[down + across];
        };
        const auto read = [&](unsigned k) {
            Operands operands;
            unrolled<down + across>([&](int i) {
                const unsigned tile = i < down
                                          ? patch.matrix.deltas + min(patch.first_unit_tile + i, patch.unit_tiles - 1)
                                          : activations + min(patch.first_input_tile + i - down, patch.input_tiles - 1);
                operands.shares[i] =
                    load<4>(static_cast<const unsigned*>(exchange_.quads), (tile * fragments + k) * 32 + cell);
            });
            return operands;
        };

        Quad<float> sums[tiles][2] = {};
        read_each<Net::job_depth>(warp_index(), fragments, warps, read, [&](const Operands& operands) {
            unrolled<tiles * 2>([&](int i) {
                // Quads of pairs come in the order of the left operand, and quads of floats in that of the right.
                const int tile = i / 2, half = i % 2;
                const unsigned* const a = operands.shares[tile / across].values;
                const unsigned* const b = operands.shares[down + tile % across].values;
                const unsigned left[] = {a[0], a[has_pairs ? 1 : 2], a[has_pairs ? 2 : 1], a[3]};
                const unsigned right[] = {b[has_pairs ? half : 2 * half], b[has_pairs ? half + 2 : 2 * half + 1]};
                multiply_add(sums[tile][half].values, left, right, T{});
            });
        });
        unrolled<tiles * 2>([&](int i) { store(memory_.parts[warp_index()], i * 32 + lane, sums[i / 2][i % 2]); });
    }

    __forceinline__ void stage(const Patch& patch, int tile, float weight) {
        const T operand = as_operand<T>(Pack<float, 1>{{patch.has(tile) ? weight : 0}}).values[0];
        memory_.weights[tile][0][place_in_tile<T>(own_unit(), own_input())] = operand;
        memory_.weights[tile][1][place_in_tile<T>(own_input(), own_unit())] = operand;
    }

    __forceinline__ void publish(const Patch& patch) const {
        constexpr int each = fragments_in_tile<T>;
        synchronize_workers();
        unrolled<parts_of(tiles * 2 * each, warps)>([&](int turn) {
            const unsigned i = turn * warps + warp_index(), tile = i / each / 2, transposed = i / each % 2;
            const unsigned u = patch.first_unit_tile + tile / across, v = patch.first_input_tile + tile % across;
            const unsigned fragment = transposed ? patch.matrix.backward + (u * each + i % each) * patch.input_tiles + v
                                                 : patch.matrix.forward + (v * each + i % each) * patch.unit_tiles + u;
            if (tile < tiles && u < patch.unit_tiles && v < patch.input_tiles &&
                !(transposed && patch.is_of_first_layer))
                store(reinterpret_cast<T*>(exchange_.weights), fragment * 32 + warp_lane(),
                      load<cell_lanes<T>>(memory_.weights[0][0], i * 32 + warp_lane()));
        });
    }

    __forceinline__ void update_vector(unsigned job, unsigned step, Sums<VectorRule::sum_count, 1>& sums) {
        constexpr int units = 64, ways = block_size / units;
        const Vector vector = net_.vectors[owner_of<Net::vector_count>(job, net_.vectors)];
        const unsigned wanted = (job - vector.first_job) * units + threadIdx.x % units;
        const unsigned unit = min(wanted, vector.units - 1);
        const auto state = net_.vector_rule.read(vector.parameter + unit);

        const Settings<Net> settings = wait_for_rows(job, step);
        float total = 0;
        read_each<Net::vector_depth>(
            threadIdx.x / units, exchange_.slices, ways,
            [&](unsigned slice) { return exchange_.sums[slice * exchange_.summed_units + vector.sums + unit]; },
            [&](const float4& part) { total += (part.x + part.y) + (part.z + part.w); });
        float* const parts = memory_.parts[0];
        parts[threadIdx.x] = total;
        synchronize_workers();
        if (threadIdx.x < units && wanted == unit) {
            unrolled<ways - 1>([&](int way) { total += parts[(way + 1) * units + threadIdx.x]; });
            net_.vector_rule.compute(vector.parameter + unit, state, {settings.vectors}, sums, Pack<float, 1>{{total}});
        }
        synchronize_workers();
    }

    template <int count>
    __forceinline__ void publish_penalties(Sums<count, 1>& sums, int first) const {
        sums.for_each([&](int sum, int, float part) {
            const float total = team_sum(part);
            if (warp_lane() == 0)
                exchange_.penalties[((first + sum) * gridDim.x + blockIdx.x) * warps + warp_index()] = total;
        });
    }

    const Net& net_;
    const Exchange& exchange_;
    UpdateMemory<Net>& memory_;
};

}  // namespace dense
