#include <lamina/framework/operator/pointwise_operator.h>
#include <lamina/framework/plan/kernel.h>
#include <lamina/framework/plan/pointwise_kernel.h>
#include <lamina/framework/workspace/counters.h>

#include <algorithm>

namespace lamina {
namespace {

const PointwiseOperator& formulas(const Node& node) { return node.as<PointwiseOperator>(); }

// Values between the operators of a chain never reach memory: the backward pass computes them again if it needs them.
class PointwiseKernel final : public Kernel {
public:
    using Kernel::Kernel;

    // Measuring reads the input twice, so that input had better be in memory.
    static bool supports(const Match& match) {
        return std::none_of(match.nodes.begin() + 1, match.nodes.end(),
                            [](const Node& node) { return formulas(node).measures(); });
    }

    void plan_forward(PlanBuilder& plan) override {
        compose(plan);
        const TensorRef output = nodes().back().output();

        Sweep measuring = Sweep::over(*output);
        formulas(node()).measure(operands_.front(), measuring);
        plan.add(std::string(node().op->type()) + " statistics", measuring);

        const Symbol& result = operands_.back().output;
        if (const TensorRef unchanged = result.as_tensor(); unchanged && unchanged->type == output->type) {
            plan.share(output, unchanged);
            return;
        }
        Sweep sweep = Sweep::over(*output);
        sweep.store(output, result);
        plan.add(name(), sweep);
    }

    void plan_backward(PlanBuilder& plan) override {
        const TensorRef output = nodes().back().output();
        const bool measures = formulas(node()).measures();

        // A measuring operator reads its input anyway, and from that alone the output is cheaper to compute than to
        // read.
        const bool has_other_inputs = std::ranges::any_of(nodes(), [](const Node& n) { return n.inputs.size() > 1; });
        if (!measures || has_other_inputs) operands_.back().output = Symbol::element(output);

        Sweep sweep = Sweep::over(*output);
        Symbol delta = plan.delta_formula(output);
        for (size_t i = nodes().size(); i-- > 0;) {
            if (!plan.needs_delta(nodes()[i].output())) break;
            Operands& x = operands_[i];
            x.delta = delta;
            if (formulas(nodes()[i]).needs_gradients()) formulas(nodes()[i]).sum_gradients(x, sweep);
            if (i == 0 && measures) {
                plan.add(name() + " sums", sweep);
                sweep = Sweep::over(*output);
                if (const TensorRef existing = in_memory(delta)) x.delta = Symbol::element(existing);
            }
            for (size_t input = 0; input < x.inputs.size(); ++input) {
                const Symbol term = formulas(nodes()[i]).input_delta(x, input);
                if (is_carried(i, input))
                    delta = term;
                else
                    deliver(term, nodes()[i].inputs[input], sweep, plan);
            }
        }
        plan.add(name(), sweep);
    }

private:
    [[nodiscard]] bool is_carried(size_t position, size_t input) const {
        return position > 0 && nodes()[position].inputs[input] == nodes()[position - 1].output();
    }

    void compose(const PlanBuilder& plan) {
        for (const Node& node : nodes()) {
            Operands x = formulas(node).operands(node.inputs, node.outputs, &plan.counters().random_state, node.layer,
                                                 plan.is_training());
            for (size_t input = 0; input < x.inputs.size(); ++input)
                if (is_carried(operands_.size(), input)) x.inputs[input] = operands_.back().output;
            x.output = formulas(node).value(x);
            operands_.push_back(std::move(x));
        }
    }

    // Writes a term of an input's delta, unless the same values are in memory already.
    void deliver(const Symbol& term, TensorRef input, Sweep& sweep, PlanBuilder& plan) {
        if (!plan.needs_delta(input)) return;
        if (const TensorRef existing = in_memory(term); existing && existing->type == input->type) {
            plan.pass_delta(input, existing);
            return;
        }
        const TensorRef delta = plan.new_delta(input);
        sweep.store(delta, term);
        stored_.emplace_back(term, delta);
    }

    [[nodiscard]] TensorRef in_memory(const Symbol& symbol) const {
        for (const auto& [value, tensor] : stored_)
            if (&value.term() == &symbol.term()) return tensor;
        return symbol.as_tensor();
    }

    [[nodiscard]] std::string name() const {
        std::string text;
        for (const Node& node : nodes()) text.append(text.empty() ? "" : " + ").append(node.op->type());
        return text;
    }

    std::vector<Operands> operands_;
    std::vector<std::pair<Symbol, TensorRef>> stored_;
};

}  // namespace

void register_pointwise_kernel() {
    constexpr size_t longest_chain = 6;
    register_kernel<PointwiseKernel>("pointwise", Device::Auto, Origin::Lamina,
                                     {repeated<PointwiseOperator>(1, longest_chain)});
}

}  // namespace lamina
