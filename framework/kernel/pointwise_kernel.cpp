#include <lamina/framework/kernel/pointwise_chain.h>
#include <lamina/framework/kernel/pointwise_kernel.h>

#include <algorithm>
#include <utility>

namespace lamina {
namespace {

class PointwiseKernel final : public Kernel {
public:
    using Kernel::Kernel;

    // Measuring reads the input twice, so that input had better be in memory.
    static bool supports(const Match& match) {
        return std::none_of(match.nodes.begin() + 1, match.nodes.end(),
                            [](const Node& node) { return node.as<PointwiseOperator>().measures(); });
    }

    void plan_forward(PlanBuilder& plan) override {
        chain_ = std::make_unique<PointwiseChain>(nodes(), plan);
        const TensorRef output = nodes().back().output();

        Sweep measuring = Sweep::over(*output);
        chain_->measure(measuring);
        plan.add(std::string(node().op->type()) + " statistics", measuring);

        if (const TensorRef unchanged = chain_->value().as_tensor(); unchanged && unchanged->type == output->type) {
            plan.share(output, unchanged);
            return;
        }
        Sweep sweep = Sweep::over(*output);
        sweep.store(output, chain_->value());
        plan.add(chain_->name(), sweep);
        if (recomputes_output() && plan.needs_delta(output)) plan.offer_formula(output, chain_->value());
    }

    void plan_backward(PlanBuilder& plan) override {
        const TensorRef output = nodes().back().output();
        if (!recomputes_output()) chain_->read_output_from(output);

        Sweep sweep = Sweep::over(*output);
        const auto to_input = [&](const Symbol& term, TensorRef input) { deliver(term, input, sweep, plan); };
        if (std::optional<Symbol> delta = chain_->back_to_first(plan.delta_formula(output), sweep, plan, to_input)) {
            if (chain_->measures()) {
                plan.add(chain_->name() + " sums", std::exchange(sweep, Sweep::over(*output)));
                if (const TensorRef existing = in_memory(*delta)) delta = Symbol::element(existing);
            }
            for (size_t input = 0; input < node().inputs.size(); ++input)
                to_input(chain_->first_input_delta(*delta, input), node().inputs[input]);
        }
        plan.add(chain_->name(), sweep);
    }

private:
    // A measuring operator reads its input anyway, and from that alone the output is cheaper to compute than to read.
    [[nodiscard]] bool recomputes_output() const {
        return chain_->measures() && std::ranges::all_of(nodes(), [](const Node& n) { return n.inputs.size() == 1; });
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

    std::unique_ptr<PointwiseChain> chain_;
    std::vector<std::pair<Symbol, TensorRef>> stored_;
};

}  // namespace

void register_pointwise_kernel() {
    constexpr size_t longest_chain = 6;
    register_kernel<PointwiseKernel>("pointwise", Device::Auto, Origin::Lamina,
                                     {repeated<PointwiseOperator>(1, longest_chain)});
}

}  // namespace lamina
