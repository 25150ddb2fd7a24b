#include <lamina/cuda/kernels/product/source.h>

#include <fmt/format.h>

namespace lamina::cuda {
namespace {

// The instruction names each of its accumulators, so no template could write it for every width.
std::string print_multiply(DataType type, unsigned width, bool transposed_weights) {
    const unsigned count = width / 2;
    std::string names;
    std::string operands;
    for (unsigned i = 0; i < count; ++i) {
        names += fmt::format("{}%{}", i > 0 ? ", " : "", i);
        operands += fmt::format("{}\"+f\"(sums[{}])", i > 0 ? ", " : "", i);
    }
    const bool is_tf32 = type == DataType::F32;
    const char* const half = type == DataType::BF16 ? "bf16" : "f16";
    return fmt::format(R"(
static __forceinline__ void multiply(float (&sums)[{0}], unsigned long long a, unsigned long long b) {{
    asm volatile("wgmma.mma_async.sync.aligned.m64n{1}k{2}.f32.{3}.{3} {{{4}}}, %{0}, %{5}, 1, 1, 1{6};"
                 : {7} : "l"(a), "l"(b));
}})",
                       count, width, is_tf32 ? 8 : 16, is_tf32 ? "tf32" : half, names, count + 1,
                       is_tf32 ? "" : fmt::format(", 0, {:d}", transposed_weights), operands);
}

}  // namespace

KernelSource product_source(const ProductTiling& tiling, bool has_phases, bool transposed_weights,
                            const SweepProgram& epilogue, const FormulaLayout& formulas) {
    const DataType type = formulas.given->type;
    const std::string product = fmt::format(R"(#include <lamina/cuda/device/product.cuh>
struct Product {{
using Type = {};
static constexpr ProductTiling tiling{{{}, {}, {}, {}, {}, {}, {}}};
static constexpr bool has_phases = {}, transposed = {};{}
}};
)",
                                            device_name(type), tiling.slabs, tiling.width, tiling.crews, tiling.shelves,
                                            tiling.resident, tiling.splits, tiling.element_bytes, has_phases,
                                            transposed_weights, print_multiply(type, tiling.width, transposed_weights));
    return {product + print_formulas("Formulas", epilogue, formulas), "product<Product, Formulas>"};
}

}  // namespace lamina::cuda
