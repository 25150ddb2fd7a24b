#include <lamina/cuda/kernels/formula_printer.h>
#include <lamina/cuda/kernels/pooling.h>
#include <lamina/framework/core/fail.h>

namespace lamina::cuda {

std::string print_axis(const WindowAxis& axis) {
    return fmt::format(
        "{{.input = {}, .size = {}, .stride = {}, .before = {}, .after = {}, .dilation = {}, .output = {}, "
        ".adaptive = {}}}",
        axis.input, axis.size, axis.stride, axis.before, axis.after, axis.dilation, axis.output, axis.adaptive);
}

Pooling Pooling::none(TensorRef image, int rows, int columns) {
    return {.geometry = {.rows = WindowAxis::sharing(rows, rows), .columns = WindowAxis::sharing(columns, columns)},
            .image = image,
            .pooled = image};
}

std::string Pooling::print(std::string_view name) const {
    return fmt::format(R"(#include <lamina/cuda/device/unpooled.cuh>
struct {} {{
    using T = {};
    static constexpr WindowGeometry geometry() {{ return {{{}, {}, {}}}; }}
    enum : int {{ channels = {} }};
    static constexpr bool is_max = {}, counts_padding = {}, keeps_winners = {}, keeps_inputs = {};
}};
)",
                       name, device_name(image->type), print_axis(geometry.planes), print_axis(geometry.rows),
                       print_axis(geometry.columns), image->columns(), rule.is_max(), rule.count_padding,
                       winners != nullptr, inputs != nullptr);
}

LeadingFormulas Pooling::after(const Symbol& chain) const {
    Sweep sweep = Sweep::over(*image);
    sweep.store(image, chain);
    const SweepProgram program(sweep);

    LeadingFormulas formulas{.result = pooled,
                             .side_results = {winners, inputs},
                             .print =
                                 [*this, program](Index lanes) {
                                     return print("Pool") + print_formulas("Chain", program, {lanes, image, image}) +
                                            "using First = Pooling<Pool, Chain>;\n";
                                 },
                             .argument = struct_of({formula_arguments(program), image, winners, inputs})};
    for (const SweepProgram::Instruction& instruction : program.instructions)
        if (instruction.tensor && instruction.tensor != image) formulas.operands.push_back(instruction.tensor);
    return formulas;
}

LeadingFormulas Pooling::reversed() const {
    const auto tiles = [](const WindowAxis& axis) { return divide_up(axis.before + axis.input, axis.stride); };
    return {.result = image,
            .operands = {pooled, winners},
            .print = [*this](Index /*lanes*/) { return print("Pool") + "using First = PooledDeltas<Pool>;\n"; },
            .argument = struct_of({pooled, winners}),
            .composition = "Unpooled",
            .rows = image->shape[0] * tiles(geometry.planes) * tiles(geometry.rows) * tiles(geometry.columns)};
}

}  // namespace lamina::cuda
