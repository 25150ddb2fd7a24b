#pragma once

// One block takes a slice of the batch through all the layers, the loss, and back. Activations and deltas stay in
// shared memory, while the copy engine streams the weights past them.

#include <lamina/cuda/device/dense_update.cuh>
#include <lamina/cuda/device/hopper.cuh>

namespace dense {

/// A product and the pointwise operators after it.
template <int inputs_, int units_, class Forward_, class Backward_, class Next_>
struct Layer {
    using Forward = Forward_;    ///< From the product to the activation.
    using Backward = Backward_;  ///< From the product and the activation's delta to the product's.
    using Next = Next_;
    static constexpr int inputs = inputs_, units = units_, later_layers = Next::later_layers + 1;
    static constexpr int tiles = tiles_of(units);

    Forward forward;
    Backward backward;
    Next next;
};

/// Follows the last layer.
template <class Loss>
struct End : Loss {
    static constexpr int later_layers = -1;
};

/// Rows of values that a product reads. The padding keeps eight rows in different banks.
template <class T, int rows, int width>
struct alignas(16) Operand {
    T values[rows][pitch_of<T>(width)];

    __forceinline__ void put(int tile, int group, const Quad<T>& quad) {
        unrolled<4>([&](int n) {
            values[group * group_rows + row_in_group(n)][tile * fragment_side + unit_in_tile(n)] = quad.values[n];
        });
    }

    /// One fragment's depth from `first` on, or two.
    template <int count>
    __forceinline__ void get(int first, int group, unsigned* words) const {
        const T* cell = &values[group * group_rows + warp_lane() % 8][warp_lane() / 8 % (2 * count) * cell_lanes<T>];
        const unsigned address = shared_address(cell + first * fragment_depth<T>);
        if constexpr (count == 1)
            asm volatile("ldmatrix.sync.aligned.m8n8.x2.shared.b16 {%0, %1}, [%2];"
                         : "=r"(words[0]), "=r"(words[1])
                         : "r"(address));
        else
            asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                         : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
                         : "r"(address));
    }
};

template <class Net, class L, bool = (L::later_layers >= 0)>
struct LayerMemory {};

template <class Net, class L>
struct LayerMemory<Net, L, true> {
    Operand<typename Net::T, Net::groups * group_rows, L::units> operand;  ///< The activations, and then the deltas.
    Quad<float> products[L::tiles][Net::groups][32];
    UnitTable<typename L::Forward, L::units> forward;
    UnitTable<typename L::Backward, L::units> backward;
    LayerMemory<Net, typename L::Next> next;

    __forceinline__ void fill_tables(const L& layer) {
        forward.fill(layer.forward, [&] {
            backward.fill(layer.backward, [&] {
                if constexpr (L::later_layers > 0) next.fill_tables(layer.next);
            });
        });
    }
};

/// How a matrix of weights passes through shared memory: `depth` fragments of every tile at a time.
template <class Net, int units, int inputs>
struct Stream {
    static constexpr int tiles = tiles_of(units), tiles_of_warp = parts_of(tiles, warps);
    static constexpr int fragments = tiles_of(inputs) * fragments_in_tile<typename Net::T>;
    static constexpr int depth = smaller(smaller(fragments, Net::groups == 1 ? 16 : 8), Net::slot_fragments / tiles);
};

/// A queue of weights in shared memory, from the errand warp to the workers.
template <class Net>
struct Ring {
    Share slots[Net::slots][Net::slot_fragments * 32];
    unsigned long long signals[Net::slots][2];

    __forceinline__ Signal filled(unsigned slot) const { return {shared_address(&signals[slot][0])}; }
    __forceinline__ Signal emptied(unsigned slot) const { return {shared_address(&signals[slot][1])}; }

    __forceinline__ void initialize() const {
        unrolled<Net::slots>([&](int slot) {
            filled(slot).expect_arrivals(1);
            emptied(slot).expect_arrivals(block_size);
        });
        publish_signals();
    }

    struct Cursor {
        unsigned slot = 0;
        unsigned lap = 0;

        __forceinline__ void advance() {
            if (++slot < Net::slots) return;
            slot = 0;
            lap ^= 1;
        }
    };
};

template <class Net>
struct Memory {
    static constexpr int rows = Net::groups * group_rows;

    Ring<Net> ring;
    Operand<typename Net::T, rows, Net::Layers::inputs> inputs;
    LossMemory<rows, Net::outputs> loss;
    union {
        LayerMemory<Net, typename Net::Layers> layers;
        UpdateMemory<Net> update;
    };
};

/// The errand warp of a block with rows. One of its threads does all the work.
template <class Net>
class WeightFetcher {
public:
    __forceinline__ WeightFetcher(const Net& net, Ring<Net>& ring) : net_(net), ring_(ring) {}

    __forceinline__ void run_step(unsigned step) {
        const Exchange& exchange = net_.exchange;
        if (warp_lane() == 0) exchange.weights_ready.wait(step);
        __syncwarp();
        asm volatile("bar.arrive 2, %0;" ::"n"(block_size + 32) : "memory");
        if (warp_lane() != 0) return;
        publish_to_copy_engine();
        for (unsigned slice = blockIdx.x; slice < exchange.slices; slice += exchange.row_blocks)
            fetch_layer<typename Net::Layers, 0>();
    }

    static void wait_for_weights() { asm volatile("bar.sync 2, %0;" ::"n"(block_size + 32) : "memory"); }

private:
    template <class L, int position>
    __forceinline__ void fetch_layer() {
        fetch<Stream<Net, L::units, L::inputs>>(net_.matrices[position].forward);
        if constexpr (L::later_layers > 0) fetch_layer<typename L::Next, position + 1>();
        if constexpr (position > 0) fetch<Stream<Net, L::inputs, L::units>>(net_.matrices[position].backward);
    }

    template <class S>
    __forceinline__ void fetch(unsigned first_fragment) {
        const Share* source = net_.exchange.weights + first_fragment * 32;
#pragma unroll 1
        for (int k = 0; k < S::fragments; k += S::depth) {
            const unsigned bytes = min(S::fragments - k, S::depth) * S::tiles * 32 * sizeof(Share);
            ring_.emptied(at_.slot).wait(at_.lap ^ 1);
            ring_.filled(at_.slot).announce(bytes);
            copy_bytes(shared_address(ring_.slots[at_.slot]), ring_.filled(at_.slot), source + k * S::tiles * 32,
                       bytes);
            at_.advance();
        }
    }

    const Net& net_;
    Ring<Net>& ring_;
    typename Ring<Net>::Cursor at_;
};

template <class Net>
class RowPass {
    using T = typename Net::T;
    using Layers = typename Net::Layers;
    static constexpr int groups = Net::groups, rows = groups * group_rows;
    using Products = Quad<float>[groups];

public:
    __forceinline__ RowPass(const Net& net, Memory<Net>& memory, unsigned long long* cycles)
        : net_(net), exchange_(net.exchange), memory_(memory), cycles_(cycles), order_(net.order + *net.position) {}

    /// Fills the wait for the weights with the first gather, unless that needs the step's random numbers.
    __forceinline__ void prepare(unsigned step) {
        slice_ = blockIdx.x;
        if (!Net::draws_inputs) gather(step);
    }

    __forceinline__ void run_step(unsigned step) {
        WeightFetcher<Net>::wait_for_weights();
        if (step > 0) record(2 * Net::depth + 2);
        if (cycles_) last_record_ = clock();
        memory_.layers.fill_tables(net_.layers);
        for (; slice_ < exchange_.slices; slice_ += exchange_.row_blocks) {
            if (Net::draws_inputs || slice_ != blockIdx.x) gather(step);
            synchronize_workers();
            record(0);
            pass<0>(net_.layers, memory_.layers, memory_.inputs);
            if (slice_ + exchange_.row_blocks >= exchange_.slices) exchange_.rows_done.signal_for_workers();
            publish_score(step);
        }
    }

    /// Hands over the last step's scores, but not so early that it counts for another block's part of that step.
    __forceinline__ void finish(unsigned steps) const {
        exchange_.rows_done.wait_for_workers(steps - 1);
        exchange_.rows_done.signal_for_workers();
    }

private:
    /// After the signal, since nothing waits for it.
    __forceinline__ void publish_score(unsigned step) const {
        Score* const scores = memory_.loss.scores;
        memory_.loss.for_own_row([&](const auto& team) {
            const Score score = net_.loss().score(team, memory_.loss);
            if (team.leads()) scores[team.row] = slice_ * rows + team.row < exchange_.batch ? score : Score{};
        });
        synchronize_workers();
        if (warp_index() != warps - 1) return;
        const Score total = (warp_lane() < rows ? scores[warp_lane()] : Score{}).summed_in_warp();
        if (warp_lane() == 0) exchange_.scores_of(step)[slice_] = total;
    }

    __forceinline__ unsigned row_of(int group, int n) const {
        return slice_ * rows + group * group_rows + row_in_group(n);
    }

    /// For a profile: adds the time since the last call to a part of the step.
    __forceinline__ void record(int part) {
        if (!cycles_) return;
        const unsigned now = clock();
        atomicAdd(cycles_ + part, now - last_record_);
        last_record_ = now;
    }

    __forceinline__ void publish(unsigned tile, int group, const Quad<T>& quad) const {
        const unsigned place = (tile * exchange_.groups + slice_ * groups + group) * 32 + warp_lane();
        store(static_cast<T*>(exchange_.quads), place, quad);
    }

    __forceinline__ void gather(unsigned step) {
        constexpr int width = Layers::inputs, tiles = tiles_of(width), rounds = parts_of(tiles, warps);
        constexpr int at_once = smaller(rounds, 8 / groups);
        const int* const order = order_ + step * exchange_.batch;
        const auto sample_of = [&](unsigned row) -> long long { return order[min(row, exchange_.batch - 1)]; };

        const typename Net::Input* samples[groups][2];
        unrolled<2 * groups>([&](int i) { samples[i / 2][i % 2] = net_.inputs + sample_of(row_of(i / 2, i)) * width; });

        // Reads come before writes, so that they overlap.
        constexpr int each = Net::Loss::targets, turns = parts_of(rows * each, block_size);
        Pack<typename Net::Target, 1> targets[turns];
        unrolled<turns>([&](int turn) {
            const unsigned i = turn * block_size + threadIdx.x;
            targets[turn] = {net_.targets[sample_of(slice_ * rows + i / each % rows) * each + i % each]};
        });
        for (int first = warp_index(); first < tiles; first += at_once * warps) {
            Quad<typename Net::Input> stored[at_once][groups];
            unrolled<at_once * groups * 4>([&](int i) {
                const int unit = (first + i / 4 / groups * warps) * fragment_side + unit_in_tile(i % 4);
                stored[i / 4 / groups][i / 4 % groups].values[i % 4] =
                    samples[i / 4 % groups][i % 2][min(unit, width - 1)];
            });
            unrolled<at_once * groups>([&](int i) {
                const int tile = first + i / groups * warps, group = i % groups;
                if (tile >= tiles) return;
                const auto channel_of = [&](int unit) { return net_.entry.channel(min(unit, width - 1)); };
                Quad<float> scaled;
                unrolled<4>([&](int n) { scaled.set(n, stored[i / groups][group][n] * net_.input_scale); });
                const Quad<T> quad = as_operand<T>(activate<width>(net_.entry, channel_of, tile, group, scaled));
                memory_.inputs.put(tile, group, quad);
                publish(step % 2 * tiles + tile, group, quad);
            });
        }
        unrolled<turns>([&](int turn) {
            const unsigned i = turn * block_size + threadIdx.x;
            if (i < rows * each) memory_.loss.targets[i] = targets[turn][0];
        });
        divisor_ = net_.loss().divisor(net_.targets, order, exchange_.batch);
    }

    template <int units, class Formulas, class ChannelOf>
    __forceinline__ Quad<float> activate(const Formulas& formulas, const ChannelOf& channel_of, int tile, int group,
                                         const Quad<float>& given) const {
        Quad<float> result;
        unrolled<4>([&](int n) {
            const unsigned unit = tile * fragment_side + unit_in_tile(n), row = row_of(group, n);
            const float value = evaluate(formulas, row * units + unit, channel_of(unit), given[n]);
            result.set(n, unit < units && row < exchange_.batch ? value : 0);
        });
        return result;
    }

    /// This layer forwards, the rest of the network both ways, and this layer backwards.
    template <int position, class L, class Inputs>
    __forceinline__ void pass(const L& layer, LayerMemory<Net, L>& memory, const Inputs& inputs) {
        constexpr bool is_last = L::later_layers == 0;
        LossMemory<rows, Net::outputs>& loss = memory_.loss;

        multiply<Stream<Net, L::units, L::inputs>>(inputs, [&](int tile, const Products& products) {
            unrolled<groups>([&](int group) {
                const auto channel_of = [&](int unit) { return memory.forward.channels[unit]; };
                const Quad<float> values = activate<L::units>(layer.forward, channel_of, tile, group, products[group]);
                if constexpr (is_last) {
                    loss.put_outputs(tile, group, values);
                } else {
                    const Quad<T> quad = as_operand<T>(values);
                    memory.operand.put(tile, group, quad);
                    publish(net_.matrices[position + 1].activations + tile, group, quad);
                }
                if constexpr (L::Backward::load_count > 0) memory.products[tile][group][warp_lane()] = products[group];
            });
        });
        synchronize_workers();
        record(1 + position);

        const auto finish = [&](int tile, const Products& deltas) { go_back<position>(layer, memory, tile, deltas); };
        if constexpr (is_last) {
            loss.for_own_row([&](const auto& team) { layer.next.slopes(team, loss, divisor_); });
            synchronize_workers();
            record(1 + Net::depth);
            for (int tile = warp_index(); tile < L::tiles; tile += warps) {
                Products deltas;
                unrolled<groups>([&](int group) { deltas[group] = loss.get_deltas(tile, group); });
                finish(tile, deltas);
            }
        } else {
            pass<position + 1>(layer.next, memory.next, memory.operand);
            multiply<Stream<Net, L::units, L::Next::units>>(memory.next.operand, finish);
        }
        if constexpr (position > 0) synchronize_workers();
        record(1 + 2 * Net::depth - position);
    }

    /// From the deltas of a tile's activations to those of its products.
    template <int position, class L>
    __forceinline__ void go_back(const L& layer, LayerMemory<Net, L>& memory, int tile, const Products& deltas) const {
        constexpr int sum_count = L::Backward::sum_count;
        const Matrix& matrix = net_.matrices[position];
        Sums<sum_count, 2> sums;
        unrolled<groups>([&](int group) {
            const Quad<float> products = memory.products[tile][group][warp_lane()];
            Quad<float> result;
            unrolled<4>([&](int n) {
                const unsigned unit = tile * fragment_side + unit_in_tile(n), row = row_of(group, n);
                const bool exists = unit < L::units && row < exchange_.batch;
                Sums<sum_count, 1> terms;
                const float delta = evaluate(layer.backward, row * L::units + unit, memory.backward.channels[unit],
                                             deltas[group][n], products[n], terms);
                result.set(n, exists ? delta : 0);
                terms.for_each([&](int sum, int, float term) { sums.values[sum][n / 2] += exists ? term : 0; });
            });
            const Quad<T> quad = as_operand<T>(result);
            if constexpr (position > 0) memory.operand.put(tile, group, quad);
            publish(matrix.deltas + tile, group, quad);
        });
        float4* const own = exchange_.sums + slice_ * exchange_.summed_units + matrix.sums + tile * fragment_side;
        sums.for_each([&](int sum, int half, float part) {
            reinterpret_cast<float*>(own + sum * padded(L::units) + half * 8)[warp_lane()] = part;
        });
    }

    /// Calls `finish(tile, products)` in the warp that has that tile of units.
    template <class S, class Inputs, class Finish>
    __forceinline__ void multiply(const Inputs& inputs, const Finish& finish) {
        // Where a warp has few products, two sums for each halve the chain of dependent instructions.
        constexpr int ways = S::tiles_of_warp * groups <= 2 ? 2 : 1, whole = S::fragments / S::depth * S::depth;
        Products sums[ways][S::tiles_of_warp] = {};
#pragma unroll 2
        for (int k = 0; k < whole; k += S::depth) add_products<S, S::depth>(inputs, k, sums);
        if constexpr (whole < S::fragments) add_products<S, S::fragments - whole>(inputs, whole, sums);

        unrolled<S::tiles_of_warp>([&](int i) {
            if constexpr (ways == 2)
                unrolled<groups * 4>([&](int n) { sums[0][i][n / 4].values[n % 4] += sums[1][i][n / 4][n % 4]; });
            if (has_tile<S>(i)) finish(i * warps + warp_index(), sums[0][i]);
        });
    }

    template <class S>
    static __forceinline__ bool has_tile(int i) {
        return (i + 1) * warps <= S::tiles || i * warps + warp_index() < S::tiles;
    }

    template <class S, int depth, class Inputs, int ways>
    __forceinline__ void add_products(const Inputs& inputs, int first, Products (&sums)[ways][S::tiles_of_warp]) {
        Ring<Net>& ring = memory_.ring;
        unsigned values[groups][2 * depth];
        if (has_tile<S>(0))
            unrolled<groups>([&](int group) {
                unrolled<depth / 2>(
                    [&](int k) { inputs.template get<2>(first + 2 * k, group, values[group] + 4 * k); });
                if (depth % 2 == 1) inputs.template get<1>(first + depth - 1, group, values[group] + 2 * depth - 2);
            });

        ring.filled(at_.slot).wait(at_.lap);
        unrolled<S::tiles_of_warp>([&](int i) {
            if (!has_tile<S>(i)) return;
            Share weights[depth];
            unrolled<depth>([&](int k) {
                weights[k] = load<4>(ring.slots[at_.slot][threadIdx.x].values, (k * S::tiles + i * warps) * 32);
            });
            unrolled<depth * groups>([&](int n) {
                const int k = n / groups, group = n % groups;
                multiply_add(sums[k % ways][i][group].values, weights[k].values, values[group] + 2 * k, T{});
            });
        });
        ring.emptied(at_.slot).arrive();
        at_.advance();
    }

    const Net& net_;
    const Exchange& exchange_;
    Memory<Net>& memory_;
    unsigned long long* const cycles_;
    const int* const order_;
    typename Ring<Net>::Cursor at_;
    unsigned slice_ = 0;
    unsigned last_record_ = 0;
    float divisor_ = 1;
};

}  // namespace dense
