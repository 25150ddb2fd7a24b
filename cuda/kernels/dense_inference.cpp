#include <lamina/cuda/kernels/dense_kernels.h>
#include <lamina/cuda/runtime/cuda_backend.h>
#include <lamina/framework/core/fail.h>
#include <lamina/framework/kernel/pointwise_chain.h>
#include <lamina/operators/linear/product_op.h>

#include <algorithm>

namespace lamina::cuda {
namespace {

/// Empty unless the nodes are products, each followed by formulas of its result alone.
std::vector<DenseLink> links_of(Nodes nodes, const PlanBuilder& plan) {
    std::vector<DenseLink> links;
    while (!nodes.empty()) {
        const Node& product = nodes.front();
        if (!is<ProductOp>(product)) return {};
        nodes = nodes.subspan(1);
        const Nodes after = take_while(nodes, is_elementwise);

        const TensorRef given = product.output();
        const TensorRef result = after.empty() ? given : after.back().output();
        Sweep sweep = Sweep::over(*given);
        sweep.store(result, after.empty() ? Symbol::element(given) : PointwiseChain(after, plan).value());
        links.push_back({product.input()->columns(),
                         given->columns(),
                         product.parameter(0),
                         {SweepProgram(sweep), {.given = given, .returned = result}}});
        if (!links.back().formulas.is_self_contained()) return {};
    }
    return links;
}

/// The kernel asserts that this is enough.
Index shared_bytes(std::span<const DenseLink> links, Index rows) {
    Index bytes = 0;
    for (const auto& [inputs, units, weights, formulas] : links) {
        const Index padded = tiles_of(units) * tile_side;
        bytes += (padded + rows) * pitch_bytes(inputs, weights->type) + padded * channel_bytes(formulas) + 16;
    }
    return bytes;
}

class DenseInferenceKernel final : public Kernel {
public:
    using Kernel::Kernel;

    static bool supports(const Match& match) {
        if (match.plan.is_training() || match.plan.context().execution().precision == Precision::Fp32) return false;
        const std::vector<DenseLink> links = links_of(match.nodes, match.plan);
        return links.size() >= 2 && shared_bytes(links, tile_side) <= gpu().most_shared_bytes;
    }

    void plan_forward(PlanBuilder& plan) override {
        const std::vector<DenseLink> links = links_of(nodes(), plan);
        const TensorRef input = node().input();
        const TensorRef output = nodes().back().output();

        // Taller slices read each weight for more rows, once there are enough of them for every block.
        constexpr Index most_rows = 64;
        Index rows = tile_side;
        while (rows < most_rows && input->rows() > rows * gpu().multiprocessors &&
               shared_bytes(links, 2 * rows) <= gpu().most_shared_bytes)
            rows *= 2;
        const Index bytes = shared_bytes(links, rows);
        const Index resident =
            gpu().multiprocessors * std::clamp<Index>(gpu().most_shared_bytes / (bytes + 1024), 1, 2);

        std::vector<Argument> chain;
        std::vector<TensorRef> reads{input};
        for (const DenseLink& link : links) {
            chain.insert(chain.end(), {link.weights, formula_arguments(link.formulas.program)});
            reads.push_back(link.weights);
        }
        chain.emplace_back(output);
        const Launch launch{.grid = {std::min(divide_up(input->rows(), rows), resident)},
                            .arguments = {struct_of(std::move(chain)), input, narrow(input->rows())},
                            .shared_bytes = bytes,
                            .starts_early = true};
        plan.add({.kernel = "dense chain",
                  .reads = std::move(reads),
                  .writes = {output},
                  .run = launch.once_compiled(dense_inference_source(links, rows), CudaContext::of(plan))});
    }

    void plan_backward(PlanBuilder& /*plan*/) override {}
};

}  // namespace

KernelSource dense_inference_source(std::span<const DenseLink> links, Index rows) {
    const char* const type = device_name(links.front().weights->type);
    std::string text = "#include <lamina/cuda/device/dense_inference.cuh>\n";
    std::string chain = fmt::format("dense::Output<{}>", type);
    for (size_t i = links.size(); i-- > 0;) {
        const DenseLink& link = links[i];
        text += print_formulas(fmt::format("Formulas{}", i), link.formulas.program, link.formulas.layout);
        chain = fmt::format("dense::Link<{}, {}, {}, Formulas{}, {}>", type, link.inputs, link.units, i, chain);
    }
    return {.text = text,
            .kernel = fmt::format("dense::infer<{}, {}, {}>", chain, rows, shared_bytes(links, rows)),
            .approximates = true};
}

void register_dense_inference() {
    constexpr size_t longest = 31;
    const PatternPart anything{[](const Operator&) { return true; }, 1, longest};
    register_kernel<DenseInferenceKernel>("CUDA dense chain", Device::Cuda, Origin::Lamina,
                                          {one<ProductOp>(), anything});
}

}  // namespace lamina::cuda
