#include <lamina/cuda/kernels/direct_pass.h>
#include <lamina/cuda/kernels/early_weights.h>
#include <lamina/cuda/kernels/meeting.h>
#include <lamina/cuda/kernels/partial_sums.h>
#include <lamina/framework/core/fail.h>

namespace lamina::cuda {
namespace {

std::string print(const TileAxis& axis) {
    return fmt::format("{{{}, {}, {}}}", print_axis(axis.window), print_axis(axis.pool), axis.pooled);
}

std::string print(const DirectPass& pass) {
    const PatchLayout& layout = pass.tiling.layout;
    return fmt::format(R"(#include <lamina/cuda/device/direct_convolution.cuh>
struct Pass {{
    using T = {};
    static constexpr PatchLayout layout() {{
        return {{.rows = {}, .columns = {}, .channels = {}, .filters = {}, .lanes = {}, .folded = {},
                .tile_filters = {}, .warps = {}, .row_padding = {}, .warp_filters = {}, .warp_others = {}}};
    }}
    static constexpr bool is_transposed = {}, takes_one_tile = {}, weights_are_ready = {};
}};
)",
                       device_name(pass.weights->type), print(layout.rows), print(layout.columns), layout.channels,
                       layout.filters, layout.lanes, layout.folded, layout.tile_filters, layout.warps,
                       layout.row_padding, layout.warp_filters, layout.warp_others,
                       pass.kind == LinearPass::Kind::InputDelta,
                       pass.tiling.grid_rows == pass.input.pooled->shape[0] * layout.tiles(), pass.weights_are_ready) +
           pass.input.print("Input");
}

Launch launch_of(const DirectTiling& tiling) {
    return {.grid = {tiling.layout.filter_groups(), tiling.grid_rows},
            .block = {tiling.layout.threads()},
            .shared_bytes = tiling.shared_bytes,
            .starts_early = true};
}

LateBytes images_of(const Pooling& pooling) { return struct_of({pooling.pooled, pooling.winners}); }

class DirectProducer final : public Producer {
public:
    DirectProducer(const DirectPass& pass, LeadingFormulas output, const CudaContext& context)
        : pass_(pass), output_(std::move(output)), context_(context) {}

    [[nodiscard]] TensorRef result() const override { return output_.result; }
    [[nodiscard]] std::vector<TensorRef> side_results() const override { return output_.side_results; }
    [[nodiscard]] bool accepts(const SweepProgram& epilogue) const override { return output_.can_lead(epilogue); }

    [[nodiscard]] std::vector<TensorRef> operands() const override {
        std::vector<TensorRef> all = output_.operands;
        all.insert(all.end(), {pass_.input.pooled, pass_.input.winners, pass_.weights});
        return all;
    }

    [[nodiscard]] Step make_step(Schedule& schedule, const SweepProgram& epilogue) const override {
        Launch launch = launch_of(pass_.tiling);
        const Index sums = std::ssize(epilogue.find(Operation::Sum)) * output_.lanes_with(epilogue) * launch.block.x;
        launch.shared_bytes = std::max(launch.shared_bytes, (4 + sums) * Index{sizeof(float)});

        const Meeting meeting(epilogue, launch.grid, result()->columns());
        launch.arguments = {images_of(pass_.input), pass_.weights, narrow(result()->shape[0]),
                            output_.argument_with(epilogue), meeting.argument()};
        DirectPass pass = pass_;
        pass.weights_are_ready = weights_are_ready_for(*this, schedule);
        return {.run = launch.once_compiled(pass.source(output_, epilogue), context_)};
    }

private:
    DirectPass pass_;
    LeadingFormulas output_;
    const CudaContext& context_;
};

}  // namespace

std::shared_ptr<const Producer> DirectPass::producer(LeadingFormulas output, const PlanBuilder& plan) const {
    return std::make_shared<DirectProducer>(*this, std::move(output), CudaContext::of(plan));
}

KernelSource DirectPass::source(const LeadingFormulas& output, const SweepProgram& epilogue) const {
    return {print(*this) + output.print_with(epilogue), "convolve<Pass, Input, Formulas>"};
}

KernelSource DirectPass::gradient_source(const Pooling& output_delta) const {
    return {print(*this) + output_delta.print("Output"), "convolve_gradient<Pass, Input, Output>"};
}

void DirectPass::plan_gradient(const Pooling& output_delta, PlanBuilder& plan) const {
    const TensorRef partial_sums = plan.tensor({tiling.grid_rows, weights->size()}, Element::Wide);
    Launch launch = launch_of(tiling);
    launch.arguments = {images_of(input), images_of(output_delta), narrow(input.pooled->shape[0]), partial_sums};
    plan.add({.kernel = "direct convolution, gradient",
              .reads = {input.pooled, output_delta.pooled, output_delta.winners},
              .writes = {partial_sums},
              .run = launch.once_compiled(gradient_source(output_delta), CudaContext::of(plan))});
    plan_sum_of_gradients(plan, partial_sums, weights);
}

}  // namespace lamina::cuda
