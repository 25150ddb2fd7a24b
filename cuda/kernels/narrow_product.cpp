#include <lamina/cuda/kernels/epilogue.h>
#include <lamina/cuda/kernels/formula_printer.h>
#include <lamina/cuda/kernels/kernels.h>
#include <lamina/cuda/kernels/narrow_product.h>
#include <lamina/cuda/kernels/sizes.h>
#include <lamina/framework/core/fail.h>
#include <lamina/framework/kernel/pointwise_chain.h>
#include <lamina/operators/linear/bias_op.h>
#include <lamina/operators/linear/product_op.h>
#include <lamina/operators/losses/cross_entropy_op.h>

namespace lamina::cuda {
namespace {

using Kind = LinearPass::Kind;

// Short rows take narrow packs, to keep a whole warp busy.
Index lanes_of(const LinearPass& pass) {
    Index lanes = lanes_for(pass.x->type, pass.x->columns());
    while (lanes > 2 && pass.x->columns() < 32 * lanes) lanes /= 2;
    return lanes;
}

// Many rows take narrow teams, which have less to add up.
Index width_of(const LinearPass& pass) {
    constexpr Index enough_threads = 1 << 17;
    const Index wanted = std::max<Index>(8, divide_up(enough_threads, pass.x->rows()));
    const Index busy = std::min({wanted, pass.x->columns() / lanes_of(pass), warp_size});
    return power_of_two_from(std::max(busy, pass.y->columns()));
}

std::string print_shape(const LinearPass& pass) {
    return fmt::format(R"(#include <lamina/cuda/device/narrow_product.cuh>
struct Shape {{
    using T = {};
    enum : int {{ inputs = {}, units = {}, lanes = {}, width = {} }};
}};
)",
                       device_name(pass.x->type), pass.x->columns(), pass.y->columns(), lanes_of(pass), width_of(pass));
}

std::function<void()> launch(const LinearPass& pass, const SweepProgram& epilogue,
                             const std::optional<CrossEntropyPass>& loss, const CudaContext& context) {
    const Launch launch{.grid = {divide_up(pass.x->rows(), block_size / width_of(pass))},
                        .arguments = {pass.x, pass.w, narrow(pass.x->rows()), formula_arguments(epilogue),
                                      loss ? Argument(loss->argument()) : Argument(0U)},
                        .starts_early = true};
    return launch.once_compiled(narrow_product_source(pass, epilogue, loss), context);
}

class NarrowProducer final : public Producer {
public:
    NarrowProducer(const LinearPass& pass, const CudaContext& context) : pass_(pass), context_(context) {}

    [[nodiscard]] TensorRef result() const override { return pass_.y; }
    [[nodiscard]] std::vector<TensorRef> operands() const override { return {pass_.x, pass_.w}; }
    [[nodiscard]] bool is_exact() const override { return true; }

    [[nodiscard]] bool accepts(const SweepProgram& epilogue) const override {
        return !epilogue.has_ending() && suits_rows_of(*pass_.y, epilogue);
    }

    [[nodiscard]] Step make_step(Schedule& /*schedule*/, const SweepProgram& epilogue) const override {
        return {.run = launch(pass_, epilogue, std::nullopt, context_)};
    }

private:
    LinearPass pass_;
    const CudaContext& context_;
};

// Where arithmetic takes longer than reading the input, and than the further launches that a general product needs.
bool is_better_on_tensor_cores(const Node& product) {
    constexpr Index least_units = 8;
    const Index least_multiplications = product.input()->type == DataType::F32 ? 100'000'000 : 50'000'000;
    const Index units = product.output()->columns();
    return units >= least_units && product.input()->size() * units >= least_multiplications;
}

/// A product with a few units; alone, or with its bias and the cross-entropy of its scores.
class NarrowProductKernel final : public Kernel {
public:
    using Kernel::Kernel;

    // A team takes a whole row, and a thread holds a value for each unit.
    static bool supports(const Match& match) {
        constexpr Index most_units = 16;
        constexpr Index most_inputs = 4096;
        const Node& product = match.first();
        if (has_own_product(match.plan.context().execution()) && is_better_on_tensor_cores(product)) return false;
        return product.output()->columns() <= most_units && product.input()->columns() <= most_inputs &&
               (match.plan.needs_delta(product.input()) || !match.plan.needs_delta(product.output()));
    }

    void plan_forward(PlanBuilder& plan) override {
        const LinearPass pass = op().pass(Kind::Forward, node().input(), node().output());
        if (nodes().size() == 1) {
            plan.add("narrow product", std::make_shared<NarrowProducer>(pass, CudaContext::of(plan)));
            return;
        }

        loss_ = CrossEntropyPass::forward(nodes().back(), plan);
        if (nodes().size() > 2) bias_.emplace(std::span(nodes()).subspan(1, 1), plan);
        Sweep scoring = Sweep::over(*pass.y);
        scoring.store(loss_->logits, bias_ ? bias_->value() : Symbol::element(pass.y));

        Step step{.kernel = "narrow product + cross_entropy",
                  .reads = loss_->reads(),
                  .writes = loss_->writes(),
                  .run = launch(pass, SweepProgram(scoring), loss_, CudaContext::of(plan))};
        step.reads.insert(step.reads.end(), {pass.x, pass.w, bias_ ? nodes()[1].parameter(0) : nullptr});
        step.writes.push_back(loss_->logits);
        plan.add(std::move(step));
    }

    void plan_backward(PlanBuilder& plan) override {
        if (loss_) loss_->plan_backward(plan);
        const TensorRef delta = plan.delta(loss_ ? loss_->logits : node().output());
        if (bias_) {
            Sweep summing = Sweep::over(*delta);
            bias_->back_to_first(Symbol::element(delta), summing, plan, {});
            plan.aside([&] { plan.add(bias_->name(), summing); });
        }

        const TensorRef gradient = op().is_frozen() ? nullptr : &op().gradient(0);
        if (const TensorRef input_delta = plan.new_delta(node().input()))
            plan.add("narrow product",
                     sweep_of(narrow_delta(op().pass(Kind::InputDelta, input_delta, delta), node().input(), gradient),
                              plan));
    }

private:
    [[nodiscard]] const LinearOp& op() const { return node().as<LinearOp>(); }

    std::optional<CrossEntropyPass> loss_;
    std::optional<PointwiseChain> bias_;
};

}  // namespace

KernelSource narrow_product_source(const LinearPass& pass, const SweepProgram& epilogue,
                                   const std::optional<CrossEntropyPass>& loss) {
    return {print_shape(pass) + print_formulas("Epilogue", epilogue, {.given = pass.y}) +
                (loss ? loss->print() : "using Loss = NoLoss;\n"),
            "narrow_product<Shape, Epilogue, Loss>"};
}

LeadingFormulas narrow_delta(const LinearPass& pass, TensorRef input, TensorRef gradient) {
    return {.result = pass.x,
            .operands = {pass.w, pass.y},
            .element_operands = {gradient ? input : nullptr},
            .side_results = {gradient},
            .sums = gradient ? pass.y->columns() : 0,
            .print =
                [=](Index lanes) {
                    return print_shape(pass) +
                           fmt::format("using First = NarrowDelta<Shape, {}, {}>;\n", lanes, gradient != nullptr);
                },
            .argument = struct_of({input, pass.w, pass.y, gradient})};
}

void register_narrow_product() {
    register_kernel<NarrowProductKernel>("CUDA narrow product", Device::Cuda, Origin::Lamina, {one<ProductOp>()});
    register_kernel<NarrowProductKernel>("CUDA narrow classifier", Device::Cuda, Origin::Lamina,
                                         {one<ProductOp>(), repeated<BiasOp>(0, 1), one<CrossEntropyOp>()});
}

}  // namespace lamina::cuda
