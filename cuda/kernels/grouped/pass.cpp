#include <lamina/cuda/kernels/formula_printer.h>
#include <lamina/cuda/kernels/grouped/pass.h>
#include <lamina/cuda/kernels/meeting.h>
#include <lamina/cuda/kernels/pooling.h>
#include <lamina/framework/core/fail.h>

namespace lamina::cuda {
namespace {

std::string print(const GroupedAxis& axis) {
    return fmt::format("{{{}, {}, {}, {}}}", print_axis(axis.window), axis.is_reversed, axis.length, axis.taps);
}

std::string print(const GroupedPass& grouped) {
    const GroupedLayout& layout = grouped.layout;
    return fmt::format(R"(#include <lamina/cuda/device/grouped_convolution.cuh>
struct Pass {{
    using T = {};
    static constexpr GroupedLayout layout() {{
        return {{.planes = {}, .rows = {}, .columns = {}, .groups = {}, .group_sources = {}, .group_results = {},
                .lanes = {}, .members = {}, .unrolls_rows = {}, .block_columns = {}, .block_rows = {},
                .resident_blocks = {}}};
    }}
    static constexpr bool weights_are_ready = {};
}};
)",
                       device_name(grouped.pass.x->type), print(layout.planes), print(layout.rows),
                       print(layout.columns), layout.groups, layout.group_sources, layout.group_results, layout.lanes,
                       layout.members, layout.unrolls_rows, layout.block_columns, layout.block_rows,
                       layout.resident_blocks, grouped.weights_are_ready);
}

Launch launch_of(const GroupedPass& grouped, std::vector<Argument> arguments) {
    return {.grid = grouped.grid,
            .block = {grouped.layout.block_columns, grouped.layout.block_rows},
            .arguments = std::move(arguments),
            .starts_early = true};
}

}  // namespace

KernelSource GroupedPass::source(const SweepProgram& epilogue) const {
    return {print(*this) + print_formulas("Formulas", epilogue, {layout.lanes, pass.result()}),
            "convolve_groups<Pass, Formulas>"};
}

std::function<void()> GroupedPass::run(const SweepProgram& epilogue, const CudaContext& context) const {
    const Meeting meeting(epilogue, grid, layout.result_channels());
    return launch_of(*this,
                     {sources(), pass.w, narrow(pass.x->shape[0]), formula_arguments(epilogue), meeting.argument()})
        .once_compiled(source(epilogue), context);
}

KernelSource GroupedPass::gradient_source() const { return {print(*this), "convolve_groups_gradient<Pass>"}; }

std::function<void()> GroupedPass::run_gradient(TensorRef partial_sums, const CudaContext& context) const {
    return launch_of(*this, {pass.x, pass.y, narrow(pass.x->shape[0]), partial_sums})
        .once_compiled(gradient_source(), context);
}

}  // namespace lamina::cuda
