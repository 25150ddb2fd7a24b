#include <lamina/cuda/kernels/direct_pass.h>
#include <lamina/cuda/kernels/kernels.h>
#include <lamina/cuda/kernels/pooled_chain.h>
#include <lamina/framework/core/fail.h>
#include <lamina/operators/linear/convolution_op.h>
#include <lamina/operators/pooling/pool_op.h>

namespace lamina::cuda {
namespace {

using Kind = LinearPass::Kind;

/// The window that gives the delta of the input from that of the output, for a stride of 1.
WindowAxis transposed(WindowAxis axis) {
    std::swap(axis.input, axis.output);
    axis.before = axis.span() - 1 - axis.before;
    axis.after = axis.span() - 1 - axis.after;
    return axis;
}

bool covers_once(const WindowAxis& axis) { return axis.stride == axis.size; }

/// A convolution, alone or with a PooledChain after it, from patches of its input in shared memory.
class DirectConvolutionKernel final : public Kernel {
public:
    using Kernel::Kernel;

    static bool supports(const Match& match) {
        const Node& node = match.first();
        const auto& op = node.as<ConvolutionOp>();
        const WindowGeometry& geometry = op.geometry();
        if (match.plan.context().execution().precision == Precision::Fp32 || op.is_transposed() || op.is_product() ||
            op.groups() > 1 || geometry.rank > 2 || (match.nodes.size() > 1 && !can_pool(match)))
            return false;

        const auto fits = [&](Kind kind) { return tiling(match.nodes, kind, match.plan).has_value(); };
        const bool is_strided = geometry.rows.stride > 1 || geometry.columns.stride > 1;
        return outruns_others(match) && (!match.plan.is_training() || fits(Kind::Gradient)) &&
               (!match.plan.needs_delta(node.input()) || (!is_strided && fits(Kind::InputDelta)));
    }

    void plan_forward(PlanBuilder& plan) override {
        const DirectPass pass = this->pass(Kind::Forward, input(node().input()), plan);
        if (nodes().size() == 1) {
            plan.add("direct convolution", pass.producer(unchanged(output(node().output())), plan));
            return;
        }
        chain_.emplace(std::span(nodes()).subspan(1), plan);
        plan.add("direct convolution + " + chain_->name(), pass.producer(chain_->formulas(), plan));
    }

    void plan_backward(PlanBuilder& plan) override {
        const std::optional<Pooling> delta = plan_output_delta(plan);
        if (!delta) return;
        const auto plan_gradient = [&] {
            if (!node().op->is_frozen()) pass(Kind::Gradient, input(node().input()), plan).plan_gradient(*delta, plan);
        };
        const TensorRef input_delta = plan.new_delta(node().input());
        if (!input_delta) {
            plan_gradient();
            return;
        }
        plan.aside(plan_gradient);
        plan.add("direct convolution, input delta",
                 pass(Kind::InputDelta, *delta, plan).producer(unchanged(input(input_delta)), plan));
    }

private:
    // Other kernels multiply faster, unless the channels are few or odd. But they pad and pool in steps of their own.
    static bool outruns_others(const Match& match) {
        constexpr double clocks_for_more_steps = 20000;
        const TensorView& x = *match.first().input();
        const TensorView& y = *match.first().output();
        const Index lanes = 16 / size_of(x.type);
        const bool is_few = x.columns() < 8;
        const bool is_odd = x.columns() % lanes != 0 || y.columns() % lanes != 0;
        if (!is_few && !is_odd && match.nodes.size() == 1) return false;

        // How many they multiply in a clock of one multiprocessor.
        const double cells_unless_few = is_odd ? 60 : 140;
        const double products = (is_few ? 5 : cells_unless_few) * static_cast<double>(lanes);
        const auto work = static_cast<double>(y.size() * match.first().as<LinearOp>().fan_in());
        const std::optional<DirectTiling> direct = tiling(match.nodes, Kind::Forward, match.plan);
        return direct && direct->clocks < clocks_for_more_steps + work / products / gpu().multiprocessors;
    }

    // The convolution's output never reaches memory, so nothing may need it there.
    static bool can_pool(const Match& match) {
        const bool is_training = match.plan.is_training();
        const auto* first = dynamic_cast<const PointwiseOperator*>(match.nodes[1].op);
        const auto& pool = match.last().as<PoolOp>();
        return PooledChain::supports(std::span(match.nodes).subspan(1), match.plan) &&
               !(is_training && first && first->measures()) && (!is_training || pool.rule().is_max()) &&
               pool.geometry().rank == match.first().as<ConvolutionOp>().geometry().rank;
    }

    static std::optional<DirectTiling> tiling(std::span<const Node> nodes, Kind kind, const PlanBuilder& plan) {
        const TensorView& x = *nodes.front().input();
        const WindowGeometry& window = nodes.front().as<ConvolutionOp>().geometry();
        const auto along = [&](WindowAxis WindowGeometry::* axis) -> TileAxis {
            const WindowAxis sliding = kind == Kind::InputDelta ? transposed(window.*axis) : window.*axis;
            const bool pools = kind == Kind::Forward && nodes.size() > 1;
            return {sliding, pools ? nodes.back().as<PoolOp>().geometry().*axis
                                   : WindowAxis::sharing(sliding.output, sliding.output)};
        };
        PatchLayout problem{.rows = along(&WindowGeometry::rows),
                            .columns = along(&WindowGeometry::columns),
                            .channels = static_cast<int>(x.columns()),
                            .filters = static_cast<int>(nodes.front().output()->columns()),
                            .lanes = static_cast<int>(16 / size_of(x.type))};
        if (kind == Kind::InputDelta) std::swap(problem.channels, problem.filters);
        return DirectTiling::choose(problem, kind, x.shape[0], gpu(), kind == Kind::Gradient && plan.needs_delta(&x));
    }

    static LeadingFormulas unchanged(const Pooling& none) { return none.after(Symbol::element(none.image)); }

    [[nodiscard]] const ConvolutionOp& op() const { return node().as<ConvolutionOp>(); }

    [[nodiscard]] Pooling input(TensorRef images) const {
        return Pooling::none(images, op().geometry().rows.input, op().geometry().columns.input);
    }

    [[nodiscard]] Pooling output(TensorRef images) const {
        return Pooling::none(images, op().geometry().rows.output, op().geometry().columns.output);
    }

    [[nodiscard]] DirectPass pass(Kind kind, const Pooling& from, const PlanBuilder& plan) const {
        const std::optional<DirectTiling> chosen = tiling(nodes(), kind, plan);
        if (!chosen) fail("the direct convolution does not fit in shared memory");
        return {*chosen, kind, from, op().pass(kind, node().input(), node().output()).w};
    }

    // Where it can, it leaves the winners' deltas to be spread out as they are staged.
    std::optional<Pooling> plan_output_delta(PlanBuilder& plan) const {
        if (chain_ && covers_once(chain_->pooling().geometry.rows) && covers_once(chain_->pooling().geometry.columns)) {
            const Pooling winners = chain_->plan_winners_delta(plan);
            return winners.pooled ? std::optional(winners) : std::nullopt;
        }
        if (chain_) chain_->plan_backward(plan);
        return plan.has_delta(node().output()) ? std::optional(output(plan.delta(node().output()))) : std::nullopt;
    }

    std::optional<PooledChain> chain_;
};

}  // namespace

void register_direct_convolution() {
    register_kernel<DirectConvolutionKernel>("CUDA direct convolution", Device::Cuda, Origin::Lamina,
                                             {one<ConvolutionOp>()});
    register_kernel<DirectConvolutionKernel>(
        "CUDA pooled convolution", Device::Cuda, Origin::Lamina,
        {one<ConvolutionOp>(), repeated<PointwiseOperator>(0, PooledChain::longest), one<PoolOp>()});
}

}  // namespace lamina::cuda
