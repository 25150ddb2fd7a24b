#include <lamina/cuda/kernels/sizes.h>
#include <lamina/cuda/kernels/transformer/transformer.h>
#include <lamina/framework/core/fail.h>
#include <lamina/framework/kernel/kernel.h>
#include <lamina/operators/transformer/embedding_op.h>
#include <lamina/operators/transformer/position_ops.h>

#include <algorithm>

namespace lamina::cuda {
namespace {

constexpr auto header = "#include <lamina/cuda/device/embedding.cuh>";

void add(PlanBuilder& plan, Step step, const KernelSource& source, Extent grid, std::vector<Argument> arguments) {
    step.run = Launch{.grid = grid, .arguments = std::move(arguments), .starts_early = true}.once_compiled(
        source, CudaContext::of(plan));
    plan.add(std::move(step));
}

/// With a thread for each pack of a tensor whose runs have so many elements.
Extent grid_over(const TensorView& tensor, Index run) {
    return {divide_up(tensor.size() / lanes_for(tensor.type, run), block_size)};
}

class EmbeddingKernel final : public Kernel {
public:
    using Kernel::Kernel;

    void plan_forward(PlanBuilder& plan) override {
        const TensorRef ids = node().input();
        const TensorRef weight = node().parameter(0);
        const TensorRef rows = node().output();
        add(plan, {.kernel = "embedding", .reads = {ids, weight}, .writes = {rows}},
            table_source("embed", rows->type, rows->columns()), grid_over(*rows, rows->columns()),
            {ids, weight, rows, narrow(ids->size()), narrow(weight->rows())});

        const Index samples = ids->shape[0];
        if (const TensorRef lengths = node().outputs[1]; plan.is_read(lengths))
            add(plan, {.kernel = "lengths", .reads = {ids}, .writes = {lengths}}, {header, "count_tokens<>"},
                {divide_up(samples * warp_size, block_size)},
                {ids, lengths, narrow(samples), narrow(ids->size() / samples)});
    }

    void plan_backward(PlanBuilder& plan) override {
        if (node().op->is_frozen()) return;
        const TensorRef ids = node().input();
        const TensorRef delta = plan.delta(node().output());
        const TensorRef gradient = &node().op->gradient(0);
        const Index vocabulary = gradient->rows();

        // Chunks share out the tokens of a frequent id. Their tables hold no more values than the delta.
        constexpr Index shortest_chunk = 512;
        constexpr Index most_chunks = 256;
        constexpr Index warps_in_block = block_size / warp_size;
        const Index chunks = std::clamp<Index>(ids->size() / std::max(vocabulary, shortest_chunk), 1, most_chunks);
        const Index remainders = std::max(warps_in_block, std::min(vocabulary, 4096 / chunks));
        const Index blocks = power_of_two_from(divide_up(remainders, warps_in_block));
        const Index bands = divide_up(delta->columns() / lanes_for(delta->type, delta->columns()), warp_size);

        const TensorRef tables = plan.tensor(gradient->shape.batched(chunks), Element::Wide);
        add(plan, {.kernel = "embedding, sums by id", .reads = {ids, delta}, .writes = {tables}},
            table_source("sum_by_id", delta->type, delta->columns()), {blocks, chunks, bands},
            {ids, delta, tables, narrow(ids->size()), narrow(divide_up(ids->size(), chunks)), narrow(vocabulary)});
        add(plan, {.kernel = "embedding, gradient", .reads = {tables}, .writes = {gradient}},
            {header, fmt::format("sum_tables<{}>", device_name(gradient->type))},
            {divide_up(gradient->size(), block_size)}, {tables, gradient, narrow(gradient->size()), narrow(chunks)});
    }
};

class PositionKernel : public Kernel {
public:
    explicit PositionKernel(const Match& match) : Kernel(match) {
        if (const Tensor& table = node().as<PositionOp>().fixed_table(); !table.empty())
            fixed_table_ = Tensor::copy_of(table, DataType::F32, Device::Cuda);
    }

protected:
    [[nodiscard]] TensorRef table() const { return fixed_table_.empty() ? node().parameter(0) : &fixed_table_; }
    [[nodiscard]] LateBytes positions() const {
        return struct_of({node().position, narrow(node().input()->rows()), narrow(node().input()->shape[1])});
    }
    [[nodiscard]] Step step(TensorRef x, TensorRef y) const {
        return {.kernel = std::string(node().op->type()), .reads = {x}, .writes = {y}, .overwritable = {x}};
    }

private:
    Tensor fixed_table_;
};

class AddPositionsKernel final : public PositionKernel {
public:
    using PositionKernel::PositionKernel;

    void plan_forward(PlanBuilder& plan) override {
        const TensorRef x = node().input();
        add(plan, step(x, node().output()), table_source("add_positions", x->type, x->columns()),
            grid_over(*x, x->columns()), {x, table(), node().output(), positions()});
    }

    void plan_backward(PlanBuilder& plan) override {
        const TensorRef delta = plan.delta(node().output());
        plan.pass_delta(node().input(), delta);
        if (!node().as<AddPositionsOp>().is_learned() || node().op->is_frozen()) return;
        Sweep sweep{.size = delta->size(), .channels = table()->size()};
        sweep.store_channels(&node().op->gradient(0), sum(Symbol::element(delta)));
        plan.aside([&] { plan.add("positions, gradient", sweep); });
    }
};

class RotaryKernel final : public PositionKernel {
public:
    using PositionKernel::PositionKernel;

    void plan_forward(PlanBuilder& plan) override { turn(plan, node().input(), node().output(), 1); }

    void plan_backward(PlanBuilder& plan) override {
        const TensorRef delta = plan.delta(node().output());
        turn(plan, delta, plan.new_delta(node().input()), -1);
    }

private:
    void turn(PlanBuilder& plan, TensorRef x, TensorRef y, float sense) const {
        const auto& op = node().as<RotaryOp>();
        const Index half = op.head_size() / 2;
        add(plan, step(x, y), table_source("turn_heads", x->type, half), {divide_up(grid_over(*x, half).x, 2)},
            {x, table(), y, positions(), narrow(x->columns() / op.head_size()), narrow(op.heads()), sense});
    }
};

}  // namespace

KernelSource table_source(std::string_view function, DataType type, Index elements) {
    const Index lanes = lanes_for(type, elements);
    return {header, fmt::format("{}<{}, {}, {}>", function, device_name(type), lanes, elements / lanes)};
}

void register_embedding() {
    register_kernel<EmbeddingKernel>("CUDA embedding", Device::Cuda, Origin::Lamina, {one<EmbeddingOp>()});
    register_kernel<AddPositionsKernel>("CUDA positions", Device::Cuda, Origin::Lamina, {one<AddPositionsOp>()});
    register_kernel<RotaryKernel>("CUDA rotary", Device::Cuda, Origin::Lamina, {one<RotaryOp>()});
}

}  // namespace lamina::cuda
