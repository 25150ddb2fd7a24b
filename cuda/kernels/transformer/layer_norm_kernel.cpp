#include <lamina/cuda/kernels/epilogue.h>
#include <lamina/cuda/kernels/formula_printer.h>
#include <lamina/cuda/kernels/sizes.h>
#include <lamina/cuda/kernels/transformer/transformer.h>
#include <lamina/cuda/runtime/cuda_backend.h>
#include <lamina/framework/core/fail.h>
#include <lamina/framework/kernel/kernel.h>
#include <lamina/framework/schedule/producer.h>
#include <lamina/operators/normalization/layer_norm_op.h>

#include <algorithm>

namespace lamina::cuda {
namespace {

/// How the kernels of layer_norm.cuh divide a row.
struct Row {
    Row(const LayerNormOp& op, DataType type)
        : lanes(lanes_for(type, op.input_shape().back())),
          packs(op.input_shape().back() / lanes),
          text(fmt::format(R"(#include <lamina/cuda/device/layer_norm.cuh>
struct Norm {{
using Type = {};
static constexpr int lanes = {}, packs = {};
static constexpr bool is_centred = {}, has_bias = {};
}};
)",
                           device_name(type), lanes, packs, op.is_centred(), op.has_bias())) {}

    /// Forwards: few enough threads that each has several packs in flight.
    [[nodiscard]] Index team() const { return std::min(warp_size, power_of_two_from(divide_up(packs, 4))); }

    /// Backwards: a thread for each pack of a band.
    [[nodiscard]] Index columns() const {
        return packs < warp_size ? power_of_two_from(packs) : std::min(block_size, round_up(packs, warp_size));
    }

    Index lanes;
    Index packs;
    std::string text;
};

/// The input's delta. The sweep that adds the residual's delta to it, and sums it for a bias, becomes its epilogue.
class DeltaProducer final : public Producer {
public:
    DeltaProducer(const CudaContext& context, const Node& node, TensorRef delta, TensorRef result)
        : context_(context), node_(node), op_(node.as<LayerNormOp>()), delta_(delta), result_(result) {}

    [[nodiscard]] TensorRef result() const override { return result_; }
    [[nodiscard]] std::vector<TensorRef> operands() const override {
        return {node_.input(), delta_, node_.parameter(0), node_.outputs[1]};
    }
    [[nodiscard]] std::vector<TensorRef> side_results() const override {
        return op_.has_bias() ? std::vector{&op_.gradient(0), &op_.gradient(1)} : std::vector{&op_.gradient(0)};
    }

    [[nodiscard]] bool accepts(const SweepProgram& epilogue) const override {
        return suits_rows_of(*result_, epilogue) && epilogue.find(Operation::Sum).size() <= 2 &&
               epilogue.find(Operation::Element).size() <= 5;
    }

    [[nodiscard]] Step make_step(Schedule& schedule, const SweepProgram& epilogue) const override {
        const Row row(op_, result_->type);
        const Index channels = result_->columns();
        const Index height = block_size / row.columns();
        const Index bands = divide_up(row.packs, row.columns());
        const Index blocks =
            std::min(divide_up(result_->rows(), 4 * height), divide_up(2 * Index{gpu().multiprocessors}, bands));
        const TensorRef partial_sums = schedule.scratch(blocks * (std::ssize(epilogue.find(Operation::Sum)) + 2) *
                                                        channels * Index{sizeof(float)});

        const Launch deltas{.grid = {bands, blocks},
                            .block = {height * row.columns()},
                            .arguments = {node_.input(), delta_, node_.parameter(0), node_.outputs[1],
                                          narrow(result_->rows()), formula_arguments(epilogue), partial_sums},
                            .starts_early = true};
        const Launch sums{.grid = {divide_up(channels, 8)},
                          .arguments = {partial_sums, narrow(blocks), formula_arguments(epilogue), &op_.gradient(0),
                                        side_results().back()},
                          .starts_early = true};
        const auto [of_deltas, of_sums] = layer_norm_delta_sources(op_, result_, epilogue);
        return {
            .scratch = partial_sums,
            .run = [first = deltas.once_compiled(of_deltas, context_), second = sums.once_compiled(of_sums, context_)] {
                first();
                second();
            }};
    }

private:
    const CudaContext& context_;
    const Node& node_;
    const LayerNormOp& op_;
    TensorRef delta_;
    TensorRef result_;
};

class LayerNormKernel final : public Kernel {
public:
    using Kernel::Kernel;

    void plan_forward(PlanBuilder& plan) override {
        const auto& op = node().as<LayerNormOp>();
        const TensorRef x = node().input();
        const Launch launch{
            .grid = {divide_up(x->rows() * Row(op, x->type).team(), block_size)},
            .arguments = {x, node().parameter(0), op.has_bias() ? node().parameter(1) : nullptr, node().outputs[0],
                          node().outputs[1], narrow(x->rows()), static_cast<float>(op.epsilon())},
            .starts_early = true};
        plan.add({.kernel = "layer_norm",
                  .reads = {x},
                  .writes = node().outputs,
                  .run = launch.once_compiled(layer_norm_source(op, x->type), CudaContext::of(plan))});
    }

    void plan_backward(PlanBuilder& plan) override {
        const TensorRef delta = plan.delta(node().output());
        const TensorRef wanted = plan.new_delta(node().input());
        plan.add("layer_norm", std::make_shared<DeltaProducer>(CudaContext::of(plan), node(), delta,
                                                               wanted ? wanted : plan.tensor_like(delta)));
    }
};

}  // namespace

KernelSource layer_norm_source(const LayerNormOp& op, DataType type) {
    const Row row(op, type);
    return {row.text, fmt::format("layer_norm<Norm, {}>", row.team())};
}

std::array<KernelSource, 2> layer_norm_delta_sources(const LayerNormOp& op, TensorRef result,
                                                     const SweepProgram& epilogue) {
    const Row row(op, result->type);
    const std::string text = row.text + print_formulas("Formulas", epilogue, {row.lanes, result});
    return {{{text, fmt::format("layer_norm_delta<Norm, {}, Formulas>", row.columns())},
             {text, "layer_norm_sums<Norm, Formulas>"}}};
}

void register_layer_norm() {
    register_kernel<LayerNormKernel>("CUDA layer norm", Device::Cuda, Origin::Lamina, {one<LayerNormOp>()});
}

}  // namespace lamina::cuda
