#include <lamina/cpu/convolution/method.h>
#include <lamina/cpu/floats.h>
#include <lamina/framework/formula/host_epilogue.h>
#include <lamina/framework/kernel/plan_builder.h>
#include <lamina/framework/schedule/producer.h>

namespace lamina::cpu {
namespace {

template <class Plan>
Step running(Step step, std::shared_ptr<const Method> method, Plan& plan) {
    step.scratch = plan.scratch(method->scratch_bytes());
    step.run = [method = std::move(method), scratch = step.scratch] { method->run(floats_of(scratch)); };
    return step;
}

class MethodProducer final : public Producer {
public:
    MethodProducer(const Step& step, MethodWithEpilogue make)
        : reads_(step.reads), writes_(step.writes), make_(std::move(make)) {}

    [[nodiscard]] TensorRef result() const override { return writes_.front(); }
    [[nodiscard]] std::vector<TensorRef> operands() const override { return reads_; }
    [[nodiscard]] std::vector<TensorRef> side_results() const override { return {writes_.begin() + 1, writes_.end()}; }
    [[nodiscard]] bool is_exact() const override { return true; }
    [[nodiscard]] bool accepts(const SweepProgram& epilogue) const override { return HostEpilogue::accepts(epilogue); }

    [[nodiscard]] Step make_step(Schedule& schedule, const SweepProgram& epilogue) const override {
        return running({}, make_(epilogue), schedule);
    }

private:
    std::vector<TensorRef> reads_;
    std::vector<TensorRef> writes_;
    MethodWithEpilogue make_;
};

}  // namespace

void add_method(PlanBuilder& plan, Step step, std::unique_ptr<Method> method) {
    plan.add(running(std::move(step), std::move(method), plan));
}

void add_method(PlanBuilder& plan, const Step& step, MethodWithEpilogue make) {
    plan.add(step.kernel, std::make_shared<MethodProducer>(step, std::move(make)));
}

}  // namespace lamina::cpu
