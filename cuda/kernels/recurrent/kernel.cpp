#include <lamina/cuda/kernels/product/gradient.h>
#include <lamina/cuda/kernels/recurrent/kernels.h>
#include <lamina/cuda/kernels/recurrent/source.h>
#include <lamina/cuda/libraries/linear_passes.h>
#include <lamina/cuda/runtime/launch.h>
#include <lamina/framework/kernel/kernel.h>
#include <lamina/operators/recurrent/sequence_lengths.h>

#include <array>

namespace lamina::cuda {
namespace {

using Parameter = RecurrentOp::Parameter;
using Kind = LinearPass::Kind;

/// What makes the product, for a step that calls it many times.
std::function<void()> repeatable(PlanBuilder& plan, Step& step, const MatrixProduct& product) {
    CudaContext& context = CudaContext::of(plan);
    const std::optional<LibraryCall>& call = choose_call(context, cublas_problem(context, product));
    if (!call)
        fail("cuBLASLt has no algorithm for a product of {}x{}x{}", product.rows, product.columns, product.depth);
    const TensorRef workspace = step.writes.emplace_back(plan.scratch(call->workspace_bytes));
    return [run = call->run, product, workspace] {
        run(std::array{product.a->data, product.b->data, product.c->data}, workspace->data);
    };
}

/// Products that do not depend on the step before are made for whole sequences, and only the rest a turn at a time.
class RecurrentKernel final : public Kernel {
public:
    using Kernel::Kernel;

    void plan_forward(PlanBuilder& plan) override {
        Step step{.reads = {lengths()}, .writes = {node().output()}};
        for (Index direction = 0; direction < op().directions(); ++direction) {
            Course& course = courses_.at(direction);
            course = {.weights = op().parameter_of(direction, Parameter::StateWeight),
                      .input_bias = op().parameter_of(direction, Parameter::InputBias),
                      .state_bias = op().parameter_of(direction, Parameter::StateBias),
                      .gates = for_each_step(plan, op().counts().gates),
                      .slopes = plan.is_training() ? for_each_step(plan, op().counts().slopes) : nullptr,
                      .states = plan.is_training() ? for_each_step(plan, 1) : nullptr};
            plan_cublas_pass(plan, {Kind::Forward, node().input(), input_weight(direction), course.gates});
            step.reads.insert(step.reads.end(), {course.weights, course.input_bias, course.state_bias, course.gates});
            step.writes.insert(step.writes.end(), {course.slopes, course.states});
        }
        plan_turns(plan, std::move(step), node().output(), true);
    }

    void plan_backward(PlanBuilder& plan) override {
        const TensorRef delta = plan.delta(node().output());
        Step step{.reads = {lengths(), delta}};
        for (Course& course : courses()) {
            course.gates = plan.tensor_like(course.gates);
            course.state_deltas = op().counts().has_one_delta ? course.gates : plan.tensor_like(course.gates);
            step.reads.insert(step.reads.end(), {course.weights, course.slopes});
            step.writes.insert(step.writes.end(), {course.gates, course.state_deltas});
        }
        plan_turns(plan, std::move(step), delta, false);

        for (Index direction = 0; direction < op().directions(); ++direction) {
            if (!op().is_frozen()) plan.aside([&] { plan_gradients(plan, direction); });
            if (const TensorRef term = plan.new_delta(node().input()))
                plan_cublas_pass(plan, {Kind::InputDelta, term, input_weight(direction), courses_.at(direction).gates});
        }
    }

private:
    /// As in recurrent.cuh.
    struct Course {
        TensorRef weights = nullptr;
        TensorRef input_bias = nullptr;
        TensorRef state_bias = nullptr;
        TensorRef gates = nullptr;
        TensorRef state_deltas = nullptr;
        TensorRef slopes = nullptr;
        TensorRef states = nullptr;
        TensorRef padded_weights = nullptr;  ///< For the library, in both passes.

        [[nodiscard]] LateBytes bytes() const {
            return struct_of({weights, input_bias, state_bias, gates, state_deltas, slopes, states});
        }
    };

    [[nodiscard]] const RecurrentOp& op() const { return node().as<RecurrentOp>(); }
    [[nodiscard]] Index samples() const { return node().input()->shape[0]; }
    [[nodiscard]] TensorRef lengths() const { return lengths_among(node().inputs); }
    [[nodiscard]] std::span<Course> courses() { return std::span(courses_).first(op().directions()); }

    [[nodiscard]] TensorRef input_weight(Index direction) const {
        return op().parameter_of(direction, Parameter::InputWeight);
    }

    TensorRef for_each_step(PlanBuilder& plan, Index values_of_unit) const {
        return plan.tensor({samples(), op().steps(), values_of_unit * op().units()}, Element::Compute);
    }

    void plan_gradients(PlanBuilder& plan, Index direction) {
        const Course& course = courses_.at(direction);
        const auto gradient = [&](Parameter which) { return op().gradient_of(direction, which); };
        plan_aligned_gradient(
            plan, {Kind::Gradient, course.states, gradient(Parameter::StateWeight), course.state_deltas}, aligner_);
        plan_aligned_gradient(plan, {Kind::Gradient, node().input(), gradient(Parameter::InputWeight), course.gates},
                              aligner_);
        if (!op().settings().bias) return;
        Sweep sums = Sweep::over(*course.gates);
        sums.store_channels(gradient(Parameter::InputBias), sum(Symbol::element(course.gates)));
        sums.store_channels(gradient(Parameter::StateBias), sum(Symbol::element(course.state_deltas)));
        plan.add("bias gradients", sums);
    }

    void plan_turns(PlanBuilder& plan, Step step, TensorRef output, bool is_forward) {
        const RecurrentPass pass{op(), node().input()->type, samples(), is_forward, plan.is_training()};
        const Argument tensors = struct_of(
            {courses_[0].bytes(), courses_[1].bytes(), output, lengths(), narrow(samples()), narrow(op().steps())});

        // The tensor cores have no strict fp32.
        const Execution& execution = plan.context().execution();
        const bool may_reside = execution.kernels == Kernels::Auto && execution.precision != Precision::Fp32;
        if (const std::optional<ResidentLayout> layout =
                may_reside ? choose_resident_layout(pass, gpu()) : std::nullopt) {
            const Launch launch{.grid = {layout->blocks * divide_up(samples(), layout->samples), 1, op().directions()},
                                .block = {layout->threads},
                                .arguments = {tensors},
                                .shared_bytes = layout->shared_bytes,
                                .cluster = {layout->blocks}};
            step.kernel = "resident recurrence";
            step.run = launch.once_compiled(resident_turns_source(pass, *layout), CudaContext::of(plan));
        } else {
            step.kernel = "stepwise recurrence";
            take_turns_singly(plan, step, pass, tensors);
        }
        plan.add(std::move(step));
    }

    /// Completes the step with a launch and the library's products for each turn.
    void take_turns_singly(PlanBuilder& plan, Step& step, const RecurrentPass& pass, const Argument& tensors) {
        const Index sum_pitch = aligned_length(pass.sum_count() * op().units(), pass.type);
        const Index operand_pitch = aligned_length(pass.operand_count() * op().units(), pass.type);
        std::vector<Argument> handovers;
        std::vector<TensorRef> to_clear;
        std::vector<std::function<void()>> products;
        for (Course& course : courses()) {
            const TensorRef sums = plan.tensor({samples(), sum_pitch}, Element::Compute);
            const TensorRef operands = plan.tensor({samples(), operand_pitch}, Element::Compute);
            const TensorRef carried = plan.tensor({samples(), op().units()}, Element::Wide);
            LinearPass product = pass.is_forward ? LinearPass{Kind::Forward, operands, nullptr, sums}
                                                 : LinearPass{Kind::InputDelta, sums, nullptr, operands};
            if (!course.padded_weights)
                course.padded_weights = padded(plan, course.weights, product.y->columns(), product.x->columns());
            product.w = course.padded_weights;
            products.push_back(repeatable(plan, step, product.as_product()));
            if (operand_pitch > pass.operand_count() * op().units()) to_clear.push_back(operands);
            handovers.insert(handovers.end(), {sums, operands, carried});
            step.reads.push_back(product.w);
            step.writes.insert(step.writes.end(), {sums, operands, carried});
        }
        handovers.resize(3 * courses_.size(), TensorRef{});
        handovers.insert(handovers.end(), {narrow(sum_pitch), narrow(operand_pitch)});

        const Index lanes = op().units() % 2 == 0 ? 2 : 1;
        const auto turn = std::make_shared<unsigned>();
        const Launch launch{.grid = {divide_up(samples() * op().units() / lanes, block_size), 1, op().directions()},
                            .arguments = {tensors, struct_of(handovers), LateBytes([turn] { return bytes_of(*turn); })},
                            .starts_early = true};
        step.run = [&context = plan.context(), to_clear, turn, products, steps = narrow(op().steps()),
                    take = launch.once_compiled(recurrent_turn_source(pass, lanes), CudaContext::of(plan))] {
            for (const TensorRef operands : to_clear) context.fill(operands->data, 0, operands->bytes());
            for (*turn = 0; *turn < steps; ++*turn) {
                for (const auto& product : std::span(products).first(*turn > 0 ? products.size() : 0)) product();
                take();
            }
        };
    }

    std::array<Course, 2> courses_{};
    RowAligner aligner_;
};

}  // namespace

void register_recurrent() {
    register_kernel<RecurrentKernel>("recurrence", Device::Cuda, Origin::Lamina, {one<RecurrentOp>()});
}

}  // namespace lamina::cuda
