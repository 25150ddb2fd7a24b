#include <lamina/framework/kernel/counters.h>
#include <lamina/framework/kernel/pointwise_chain.h>

namespace lamina {
namespace {

const PointwiseOperator& formulas(const Node& node) { return node.as<PointwiseOperator>(); }

}  // namespace

PointwiseChain::PointwiseChain(std::span<const Node> nodes, const PlanBuilder& plan, TensorRef selection)
    : nodes_(nodes.begin(), nodes.end()) {
    for (const Node& node : nodes_) {
        Operands x = formulas(node).operands(node.inputs, node.outputs, &plan.counters().random_state, node.layer,
                                             plan.is_training(), plan.portion());
        if (plan.is_inexact(node.input())) x.first_input = nullptr;
        if (selection && operands_.empty()) x.inputs.front() = Symbol::element(selection);
        for (size_t input = 0; input < x.inputs.size(); ++input)
            if (is_carried(operands_.size(), input)) x.inputs[input] = value_;
        value_ = x.output = formulas(node).value(x);
        operands_.push_back(std::move(x));
    }
}

bool PointwiseChain::is_carried(size_t position, size_t input) const {
    return position > 0 && nodes_[position].inputs[input] == nodes_[position - 1].output();
}

std::string PointwiseChain::name() const {
    std::string text;
    for (const Node& node : nodes_) text.append(text.empty() ? "" : " + ").append(node.op->type());
    return text;
}

bool PointwiseChain::measures() const { return formulas(nodes_.front()).measures(); }

void PointwiseChain::measure(Sweep& sweep) const { formulas(nodes_.front()).measure(operands_.front(), sweep); }

std::optional<Symbol> PointwiseChain::back_to_first(Symbol delta, Sweep& sweep, const PlanBuilder& plan,
                                                    const Deliver& deliver) {
    for (size_t i = nodes_.size() - 1; plan.needs_delta(nodes_[i].output()); --i) {
        const PointwiseOperator& op = formulas(nodes_[i]);
        Operands& x = operands_[i];
        x.delta = delta;
        if (op.needs_gradients()) op.sum_gradients(x, sweep);
        if (i == 0) return delta;
        for (size_t input = 0; input < x.inputs.size(); ++input) {
            const Symbol term = op.input_delta(x, input);
            if (is_carried(i, input))
                delta = term;
            else
                deliver(term, nodes_[i].inputs[input]);
        }
    }
    return std::nullopt;
}

Symbol PointwiseChain::first_input_delta(const Symbol& delta, size_t input) const {
    Operands x = operands_.front();
    x.delta = delta;
    return formulas(nodes_.front()).input_delta(x, input);
}

}  // namespace lamina
