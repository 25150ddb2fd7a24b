#pragma once

// Trains a narrow dense network for many steps in one cooperative launch. A step has two halves, each of which waits
// for the other's signal: blocks take slices of the batch through the network, and then blocks update the weights.

#include <lamina/cuda/device/dense_rows.cuh>

namespace dense {

/// The workspace's counters, with null for those that do not change.
struct Books {
    long long* draws;
    long long* samples;
    double* losses;
    double* hits;
    double* weights;
};

/// `Description` has the types and constants that these members and the rest of the kernel use.
template <class Description>
struct Network : Description {
    using D = Description;

    Exchange exchange;
    Books books;
    const int* order;
    long long* position;
    const typename D::Input* inputs;
    const typename D::Target* targets;
    float input_scale;
    typename D::Entry entry;  ///< From a scaled input to the first layer's.
    typename D::Layers layers;
    typename D::MatrixRule matrix_rule;
    typename D::VectorRule vector_rule;
    Matrix matrices[D::depth];
    Vector vectors[D::vector_count + 1];

    __forceinline__ const typename D::Loss& loss() const { return last_of(layers); }

private:
    template <class L>
    static __forceinline__ const typename D::Loss& last_of(const L& layer) {
        if constexpr (L::later_layers < 0)
            return layer;
        else
            return last_of(layer.next);
    }
};

/// One warp that does all that happens once in a step, while the others work. It is a party to both handovers.
template <class Net>
class Clerk {
    static constexpr int matrix_sums = Net::MatrixRule::sum_count, vector_sums = Net::VectorRule::sum_count;

public:
    explicit __forceinline__ Clerk(const Net& net) : net_(net), exchange_(net.exchange) {}

    __forceinline__ void run(unsigned steps) const {
        const int* const order = net_.order + *net_.position;
        let_start(true);
        for (unsigned step = 0; step < steps; ++step) {
            Settings<Net> settings;
            if (leads()) {
                settings = {net_.matrix_rule.channel(0), net_.vector_rule.channel(0)};
                static_cast<Settings<Net>*>(exchange_.settings)[step % 2] = settings;
                exchange_.rows_done.signal();
            }
            wait(exchange_.rows_done, step);
            let_start(step + 1 < steps);
            if (step > 0) add_scores(order, step - 1);
            end_rules(settings, step);
        }
        if (leads()) exchange_.rows_done.signal();
        wait(exchange_.rows_done, steps);
        add_scores(order, steps - 1);
        wait(exchange_.weights_ready, steps);
        if (!leads()) return;
        *net_.position += steps * exchange_.batch;
        *net_.books.samples += steps * exchange_.batch;
        *exchange_.weights_ready.count = *exchange_.rows_done.count = 0;
    }

private:
    static __forceinline__ bool leads() { return warp_lane() == 0; }

    static __forceinline__ void wait(const Handover& handover, unsigned step) {
        if (leads()) handover.wait(step);
        __syncwarp();
    }

    __forceinline__ void let_start(bool is_a_step) const {
        if (!leads()) return;
        if (is_a_step && net_.books.draws) atomicAdd(reinterpret_cast<unsigned long long*>(net_.books.draws), 1);
        exchange_.weights_ready.signal();
    }

    __forceinline__ void add_scores(const int* order, unsigned step) const {
        Score total{};
        read_each<4>(
            warp_lane(), exchange_.slices, 32, [&](unsigned slice) { return exchange_.scores_of(step)[slice]; },
            [&](const Score& score) { total = {total.loss + score.loss, total.hits + score.hits}; });
        total = total.summed_in_warp();
        const float weights = net_.loss().divisor(net_.targets, order + step * exchange_.batch, exchange_.batch);
        if (!leads()) return;
        atomicAdd(net_.books.losses, total.loss);
        if (net_.books.hits) atomicAdd(net_.books.hits, total.hits);
        if (Net::Loss::divides_by_weights) atomicAdd(net_.books.weights, weights);
    }

    __forceinline__ void end_rules(const Settings<Net>& settings, unsigned step) const {
        const unsigned parts = gridDim.x * warps;
        float totals[matrix_sums + vector_sums + 1] = {};
        if constexpr (matrix_sums + vector_sums > 0) wait(exchange_.weights_ready, step + 1);
        unrolled<matrix_sums + vector_sums>([&](int sum) {
            float part = 0;
            read_each<36>(
                warp_lane(), parts, 32, [&](unsigned i) { return exchange_.penalties[sum * parts + i]; },
                [&](float term) { part += term; });
            totals[Net::has_one_rule && sum >= matrix_sums ? sum - matrix_sums : sum] += team_sum(part);
        });
        __syncwarp();
        if (!leads()) return;
        net_.matrix_rule.end(0, settings.matrices, totals);
        if (!Net::has_one_rule) net_.vector_rule.end(0, settings.vectors, totals + matrix_sums);
    }

    const Net& net_;
    const Exchange& exchange_;
};

/// Unless `cycles` is null, adds to it the first block's time in the gather, each layer, the loss, each layer in
/// reverse, and the update.
template <class Net>
__global__ __launch_bounds__(block_size + 32, 1) void train(const __grid_constant__ Net net, unsigned steps,
                                                            unsigned long long* cycles) {
    extern __shared__ __align__(128) unsigned char bytes[];
    static_assert(sizeof(Memory<Net>) <= Net::shared_bytes);
    Memory<Net>& memory = *reinterpret_cast<Memory<Net>*>(bytes);
    if (threadIdx.x == 0) memory.ring.initialize();
    __syncthreads();

    const bool has_rows = blockIdx.x < net.exchange.row_blocks;
    const bool has_jobs = Updater<Net>::first_job() < net.exchange.jobs;
    if (warp_index() == warps) {
        WeightFetcher<Net> fetcher(net, memory.ring);
        for (unsigned step = 0; has_rows && step < steps; ++step) fetcher.run_step(step);
        if (blockIdx.x == gridDim.x - 1) Clerk<Net>(net).run(steps);
        return;
    }

    RowPass<Net> rows(net, memory, thread_index() == 0 ? cycles : nullptr);
    Updater<Net> updater(net, memory.update);
    if (has_jobs) updater.publish_first_weights();
    for (unsigned step = 0; step <= steps; ++step) {
        if (has_rows && step < steps) rows.prepare(step);
        if (has_jobs && step > 0) updater.run_step(step - 1);
        if (has_rows && step < steps) rows.run_step(step);
    }
    if (has_rows) rows.finish(steps);
}

}  // namespace dense
