// One GPU allows only one rank. tests/ranks trains with it; this looks at the graph.

#include <lamina/cuda/runtime/cuda_context.h>
#include <lamina/framework/core/registry.h>
#include <lamina/framework/ranks/collective.h>
#include <lamina/framework/workspace/plan.h>
#include <lamina/lamina.h>

#include "support/catch.h"

namespace lamina::test {
namespace {

/// NCCL's collective, which also notes what each sum leaves at the end of the graph under capture.
class Observed final : public Collective {
public:
    explicit Observed(Context& context)
        : stream_(dynamic_cast<cuda::CudaContext&>(context).stream()),
          nccl_(Registry<CollectiveMaker>::instance().at("cuda", "collective").make(one_, context)) {}

    [[nodiscard]] std::string name() const override { return nccl_->name(); }

    void sum(const TensorView& values, bool may_lag) override {
        CHECK(values.type == DataType::F32);
        const Index before = kernels_in_graph();
        nccl_->sum(values, may_lag);
        kernels_added.push_back(kernels_in_graph() - before);
    }

    std::vector<Index> kernels_added;

private:
    [[nodiscard]] Index kernels_in_graph() const {
        cudaStreamCaptureStatus status{};
        cudaGraph_t graph = nullptr;
        cuda::check(cudaStreamGetCaptureInfo(stream_, &status, nullptr, &graph));
        REQUIRE(status == cudaStreamCaptureStatusActive);
        size_t count = 0;
        cuda::check(cudaGraphGetNodes(graph, nullptr, &count));
        std::vector<cudaGraphNode_t> nodes(count);
        cuda::check(cudaGraphGetNodes(graph, nodes.data(), &count));
        return std::ranges::count_if(nodes, [](cudaGraphNode_t node) {
            cudaGraphNodeType type{};
            cuda::check(cudaGraphNodeGetType(node, &type));
            return type == cudaGraphNodeTypeKernel;
        });
    }

    Ranks one_;
    cudaStream_t stream_;
    std::unique_ptr<Collective> nccl_;
};

}  // namespace

TEST_CASE("NCCL's sums are kernels of the step's graph, and begin within the backward pass", "[device][gpu]") {
    const Dense wide{.units = 512, .activation = "relu"};
    Network network({512}, {wide, BatchNorm{}, wide, wide, Dense{.units = 4}},
                    {.device = Device::Cuda, .precision = Precision::Bf16, .tune = false});
    ForwardPropagation forward(network);
    Observed nccl(forward.context());
    BackPropagation backward(network, forward, {.loss = MeanSquaredError{}, .optimizer = Sgd{}});

    const Portion all{.whole = 16, .samples = 16, .collective = &nccl, .shares_statistics = true};
    Plan& plan = forward.plan({.batch_size = 16, .loss = backward.loss(), .backward = &backward, .portion = all});
    forward.activate(plan);
    for (const TensorRef port : {plan.ports().inputs[0], plan.ports().targets[0]})
        copy(Tensor::random(port->shape, 1), *port);
    for (int step = 0; step < 3; ++step) plan.run(Phase::Gather, Phase::Update);
    CHECK(backward.step_count() == 3);
    CHECK(std::isfinite(backward.metrics().loss));

    // Captured once: batch norm in each direction, three buckets of bf16 and one of fp32.
    CHECK(nccl.kernels_added == std::vector<Index>(6, 1));

    const std::vector<PlanReport::Step> steps = plan.report().steps;
    const auto bucket = std::ranges::find_if(
        steps, [&](const auto& step) { return step.phase == Phase::Backward && step.kernel == nccl.name(); });
    CHECK(std::any_of(bucket, steps.end(), [](const auto& step) { return step.kernel.ends_with(", gradient"); }));
}

}  // namespace lamina::test
