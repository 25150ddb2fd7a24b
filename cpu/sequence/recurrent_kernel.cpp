#include <lamina/cpu/floats.h>
#include <lamina/cpu/sequence/course.h>
#include <lamina/cpu/sequence/kernels.h>
#include <lamina/framework/operator/derived_weights.h>

namespace lamina::cpu {
namespace {

using Pass = GateWeights::Pass;

class RecurrentKernel final : public Kernel {
public:
    explicit RecurrentKernel(const Match& match) : Kernel(match) {
        for (Index direction = 0; direction < node().as<RecurrentOp>().directions(); ++direction)
            courses_.emplace_back(node(), direction, format_of(match.plan.context().execution()));
    }

    static bool supports(const Match& match) { return match.first().input()->type == DataType::F32; }

    void plan_forward(PlanBuilder& plan) override {
        for (Course& course : courses_) {
            if (plan.is_training() && plan.needs_delta(node().output())) {
                course.slopes = plan.tensor({course.samples, course.steps, course.slope_words * course.layout.pitch},
                                            Element::Wide);
                course.states = plan.tensor({course.samples, course.steps + 1, course.layout.pitch}, Element::Wide);
            }
            add(plan, {.kernel = "recurrence", .writes = {node().output(), course.slopes, course.states}}, course,
                Pass::Forward,
                [&course](const GateWeights::View& weights, float* memory) { course.forward(weights, memory); });
        }
    }

    void plan_backward(PlanBuilder& plan) override {
        const TensorRef delta = plan.delta(node().output());
        const TensorRef input_delta = plan.new_delta(node().input());
        for (const Course& course : courses_)
            add(plan,
                {.kernel = "recurrence, deltas",
                 .reads = {delta, course.slopes, course.states},
                 .writes = {input_delta}},
                course, input_delta ? Pass::Backward : Pass::BackwardWithoutInput,
                [=, &course](const GateWeights::View& weights, float* memory) {
                    course.backward(weights, memory, delta, input_delta);
                });
    }

private:
    static TensorRef floats(PlanBuilder& plan, Index count) { return plan.scratch(count * Index{sizeof(float)}); }

    /// Training packs the weights anew in each step.
    static std::function<const float*()> source_of(const GateWeights& weights, const Course& course, PlanBuilder& plan,
                                                   Step& step) {
        if (plan.is_training()) {
            const TensorRef packed = step.writes.emplace_back(floats(plan, weights.size() + weights.staging_size()));
            return [weights, packed] {
                auto* const memory = floats_of(packed);
                weights.fill(memory, memory + weights.size());
                return memory;
            };
        }
        const auto copy = course.op.derived_weights().find(
            &course.op, "gates " + std::to_string(course.direction), weights.size() * Index{sizeof(float)},
            [weights](void* memory) {
                std::vector<float> staging(static_cast<size_t>(weights.staging_size()));
                weights.fill(static_cast<float*>(memory), staging.data());
            });
        return [copy] { return static_cast<const float*>(copy->data()); };
    }

    template <class Action>
    void add(PlanBuilder& plan, Step step, const Course& course, Pass pass, const Action& action) const {
        const GateWeights weights(course.op, course.direction, course.layout.format, pass);
        step.reads.insert(step.reads.end(), node().inputs.begin(), node().inputs.end());
        step.scratch = floats(plan, course.parts * course.places(pass == Pass::Forward).size);
        step.run = [weights, action, memory = step.scratch, source = source_of(weights, course, plan, step)] {
            action(weights.view(source()), floats_of(memory));
        };
        plan.add(std::move(step));
    }

    std::vector<Course> courses_;
};

}  // namespace

void register_recurrence() {
    register_kernel<RecurrentKernel>("CPU recurrence", Device::Cpu, Origin::Lamina, {one<RecurrentOp>()});
}

}  // namespace lamina::cpu
