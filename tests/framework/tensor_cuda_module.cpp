#include <lamina/framework/device/cuda_module.h>
#include <lamina/framework/kernel/kernel.h>
#include <lamina/framework/kernel/registered_kernels.h>
#include <lamina/lamina.h>

#include "framework/tensor_support.h"

namespace lamina::test {
namespace {

constexpr auto source = R"(
__global__ void times(const float* x, float* y, float factor, int count) {
    if (thread_index() < count) y[thread_index()] = factor * x[thread_index()];
}
extern "C" __global__ void idle() {}
template <class T> __global__ void store_one(T* y) { *y = T(1.0f); }
template __global__ void store_one(BFloat16*);
)";

class TripleOp final : public Operator {
public:
    [[nodiscard]] std::string_view type() const override { return "triple"; }

    void forward_propagate(ForwardPropagation& forward, size_t layer, bool /*is_training*/) const override {
        add_to(get_output(forward, layer), get_input(forward, layer), {.alpha = 3});
    }

    void back_propagate(ForwardPropagation& /*forward*/, BackPropagation& backward, size_t layer) const override {
        if (const TensorView& wanted = get_input_delta(backward, layer); !wanted.empty())
            add_to(wanted, get_output_delta(backward, layer), {.alpha = 3});
    }
};

struct Triple {
    static constexpr auto type = "triple";
    static void fields(Fields& /*fields*/) {}
    static void build(Layer& layer) { layer.host<TripleOp>(); }
};

class TripleKernel final : public Kernel {
public:
    using Kernel::Kernel;

    void plan_forward(PlanBuilder& plan) override { add(plan, node().input(), node().output()); }

    void plan_backward(PlanBuilder& plan) override {
        const TensorRef delta = plan.delta(node().output());
        if (const TensorRef wanted = plan.new_delta(node().input())) add(plan, delta, wanted);
    }

private:
    void add(PlanBuilder& plan, TensorRef x, TensorRef y) const {
        plan.add({.kernel = "triple",
                  .reads = {x},
                  .writes = {y},
                  .run = module_.step(plan.context(), "times", LaunchShape::covering(x->size()),
                                      {x, y, 3.0F, static_cast<int>(x->size())})});
    }

    CudaModule module_{source};
};

}  // namespace

TEST_CASE("The user's CUDA runs on tensors", "[device][gpu]") {
    const CudaModule module(source);
    CHECK(module.kernels() == std::vector<std::string>{"idle", "store_one<BFloat16>", "times"});

    const Tensor x = holding({3}, {1, 2, 3});
    const LaunchShape shape = LaunchShape::covering(3);
    module.launch("times", shape, {x, x, 2.0F, 3});
    module.launch("idle", {}, {});
    CHECK(numbers(x) == Numbers{2, 4, 6});

    CHECK_THROWS_WITH(module.launch("tims", shape, {}), mentions("times"));
    CHECK_THROWS_WITH(module.launch("times", shape, {x, x}), mentions("takes 4 arguments, not 2"));
    CHECK_THROWS_WITH(module.launch("times", shape, {x, x, 2.0, 3}), mentions("must have 4 bytes, not 8"));
    CHECK_THROWS_WITH(module.launch("times", shape, {x, Tensor::zeros({3}), 2.0F, 3}), mentions("on the GPU"));
    CHECK_THROWS_WITH(module.launch("idle", {.threads = {4096}}, {}), mentions("idle"));
    CHECK_THROWS_WITH(CudaModule("\n__global__ void f() { mistake; }"), mentions("source(2)") && mentions("mistake"));
    CHECK_THROWS_WITH(CudaModule("int f();"), mentions("no __global__"));
}

TEST_CASE("The user's kernel is listed and runs in a network", "[device]") {
    register_kernel<TripleKernel>("user's triple", Device::Cuda, Origin::Lamina, {one<TripleOp>()});
    const RegisteredKernel last = registered_kernels().back();
    CHECK((last.name == "user's triple" && last.device == Device::Cuda));

    const Network network({{2}, {Triple{}, Triple{}}}, execution());
    ForwardPropagation forward(network);
    for (const double x : {1, 2, 3}) {
        forward.propagate(holding({1, 2}, {x, -1}));
        CHECK(numbers(forward.output()) == Numbers{9 * x, -9});
    }
}

}  // namespace lamina::test
