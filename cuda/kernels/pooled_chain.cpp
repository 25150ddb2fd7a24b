#include <lamina/cuda/kernels/kernels.h>
#include <lamina/cuda/kernels/pooled_chain.h>
#include <lamina/framework/formula/rewrite.h>
#include <lamina/operators/pooling/pool_op.h>

#include <algorithm>

namespace lamina::cuda {
namespace {

/// Takes a delta back as far as one pass can: to the chain's input, or to the output of an operator that measures it.
std::optional<Symbol> back_through(PointwiseChain& chain, const Symbol& delta, Sweep& sweep, const PlanBuilder& plan) {
    const std::optional<Symbol> at_first = chain.back_to_first(delta, sweep, plan, {});
    return at_first && !chain.measures() ? chain.first_input_delta(*at_first) : at_first;
}

class PooledChainKernel final : public Kernel {
public:
    using Kernel::Kernel;

    static bool supports(const Match& match) { return PooledChain::supports(match.nodes, match.plan); }

    void plan_forward(PlanBuilder& plan) override {
        chain_ = std::make_unique<PooledChain>(nodes(), plan);
        LeadingFormulas formulas = chain_->formulas();
        formulas.operands.push_back(node().input());
        plan.add(chain_->name(), sweep_of(std::move(formulas), plan));
    }

    void plan_backward(PlanBuilder& plan) override { chain_->plan_backward(plan); }

private:
    std::unique_ptr<PooledChain> chain_;
};

}  // namespace

bool PooledChain::supports(std::span<const Node> nodes, const PlanBuilder& plan) {
    // A thread holds a whole window in its registers, and in the backward pass a whole stride.
    constexpr int most_taps = 9;
    const Node& pool = nodes.back();
    const auto& op = pool.as<PoolOp>();
    const WindowGeometry& geometry = op.geometry();
    if (geometry.taps() == 1 || geometry.taps() > most_taps ||
        Index{geometry.planes.stride} * geometry.rows.stride * geometry.columns.stride > most_taps ||
        op.rule().nan != PoolNan::Propagate || geometry.planes.adaptive || geometry.rows.adaptive ||
        geometry.columns.adaptive || (op.rule().is_max() && plan.is_read(pool.outputs[1])))
        return false;

    // Formulas that know where an element is would not know it of a winner.
    return std::all_of(nodes.begin(), nodes.end() - 1, [&](const Node& node) {
        const bool measures = plan.is_training() && node.as<PointwiseOperator>().measures();
        return node.inputs.size() == 1 && !(plan.is_training() && node.op->is_random()) &&
               (!measures || &node == nodes.data());
    });
}

PooledChain::PooledChain(std::span<const Node> nodes, PlanBuilder& plan)
    : nodes_(nodes.begin(), nodes.end()),
      pooling_{.geometry = nodes.back().as<PoolOp>().geometry(),
               .rule = nodes.back().as<PoolOp>().rule(),
               .image = nodes.front().input(),
               .pooled = nodes.back().output()} {
    const bool has_winners = pooling_.rule.is_max() && plan.needs_delta(pooling_.pooled);
    if (has_winners) pooling_.winners = nodes.back().outputs[1];
    if (chain_nodes().empty()) return;

    Sweep measuring = Sweep::over(*pooling_.image);
    chain_.emplace(chain_nodes(), plan).measure(measuring);
    plan.add(std::string(nodes.front().op->type()) + " statistics", measuring);
    if (!has_winners) return;
    pooling_.inputs = plan.tensor_like(pooling_.pooled);
    if (!reads_winners_inputs(plan)) pooling_.inputs = nullptr;
}

std::string PooledChain::name() const {
    return (chain_ ? chain_->name() + " + " : "") + (pooling_.rule.is_max() ? "max pool" : "average pool");
}

LeadingFormulas PooledChain::formulas() const {
    return pooling_.after(chain_ ? chain_->value() : Symbol::element(pooling_.image));
}

// Without their inputs the chain never reads them, so the pooled tensor can stand in.
PointwiseChain PooledChain::chain_of_winners(const PlanBuilder& plan) const {
    PointwiseChain chain(chain_nodes(), plan, pooling_.inputs ? pooling_.inputs : pooling_.pooled);
    if (!chain.measures()) chain.read_output_from(pooling_.pooled);
    return chain;
}

bool PooledChain::reads_winners_inputs(const PlanBuilder& plan) const {
    PointwiseChain chain = chain_of_winners(plan);
    Sweep sweep = Sweep::over(*pooling_.pooled);
    if (const std::optional<Symbol> delta = back_through(chain, Symbol::element(pooling_.pooled), sweep, plan))
        sweep.store(pooling_.pooled, *delta);
    return std::ranges::count(SweepProgram(sweep).instructions, pooling_.inputs, &SweepProgram::Instruction::tensor) >
           0;
}

TensorRef PooledChain::plan_through(PointwiseChain chain, TensorRef delta, PlanBuilder& plan) const {
    Sweep sweep = Sweep::over(*delta);
    const std::optional<Symbol> passed = back_through(chain, Symbol::element(delta), sweep, plan);
    TensorRef result = nullptr;
    Sweep storing = Sweep::over(*delta);
    if (passed && plan.needs_delta(pooling_.image)) {
        result = passed->as_tensor();
        if (!result) storing.store(result = plan.tensor_like(delta), *passed);
    }

    // Only the update waits for the sums. While the cache holds the deltas, a second pass costs less than that wait.
    constexpr Index few_bytes = Index{4} << 20;
    if (!storing.empty() && !chain.measures() && delta->bytes() <= few_bytes) {
        plan.add(chain.name(), storing);
        const Sweep sums = rewritten(sweep, [&](const Symbol::Term& term) {
            return &term == &passed->term() ? std::optional(Symbol::element(result)) : std::nullopt;
        });
        plan.aside([&] { plan.add(chain.name() + " sums", sums); });
        return result;
    }
    sweep.stores.insert(sweep.stores.end(), storing.stores.begin(), storing.stores.end());
    plan.add(chain.name(), sweep);
    return result;
}

TensorRef PooledChain::plan_unpooling(TensorRef delta, PlanBuilder& plan) const {
    Pooling deltas = pooling_;
    deltas.pooled = delta;
    deltas.image = plan.tensor_like(pooling_.image);
    plan.add(pooling_.rule.is_max() ? "max pool" : "average pool", sweep_of(deltas.reversed(), plan));
    return deltas.image;
}

Pooling PooledChain::plan_winners_delta(PlanBuilder& plan) const {
    Pooling deltas = pooling_;
    deltas.pooled = plan.delta(pooling_.pooled);
    if (chain_) deltas.pooled = plan_through(chain_of_winners(plan), deltas.pooled, plan);
    return deltas;
}

void PooledChain::plan_backward(PlanBuilder& plan) const {
    const bool is_max = pooling_.rule.is_max();
    TensorRef delta = is_max ? plan_winners_delta(plan).pooled : plan.delta(pooling_.pooled);
    if (delta) delta = plan_unpooling(delta, plan);
    if (!is_max && chain_) delta = plan_through(*chain_, delta, plan);
    if (!delta) return;

    if (chain_ && chain_->measures()) {
        Sweep sweep = Sweep::over(*delta);
        sweep.store(plan.new_delta(pooling_.image), chain_->first_input_delta(Symbol::element(delta)));
        plan.add(chain_->name(), sweep);
    } else {
        plan.pass_delta(pooling_.image, delta);
    }
}

void register_pooled_chain() {
    register_kernel<PooledChainKernel>("CUDA pooled chain", Device::Cuda, Origin::Lamina,
                                       {repeated<PointwiseOperator>(1, PooledChain::longest), one<PoolOp>()});
}

}  // namespace lamina::cuda
