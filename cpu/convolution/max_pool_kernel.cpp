// Max pooling in full vectors. Each pixel gathers its own delta, so the backward pass too can take an epilogue.

#include <lamina/cpu/convolution/kernels.h>
#include <lamina/cpu/convolution/outlet.h>
#include <lamina/cpu/convolution/pixel_walk.h>
#include <lamina/framework/kernel/kernel.h>
#include <lamina/operators/pooling/pool_op.h>

namespace lamina::cpu {
namespace {

class MaxPool final : public Method {
public:
    /// Forward, `winners` may be null.
    MaxPool(const Sliding& sliding, TensorRef winners, const Stencil& stencil, const SweepProgram& epilogue)
        : sliding_(sliding),
          winners_(winners),
          walk_(sliding, stencil, stencil.all_taps(), sliding.is_reversed),
          outlet_(epilogue, sliding.result, walk_.shares(), walk_.shares().most_rows(), memory()) {}

    void run(float* scratch) const override {
        const Index width = sliding_.result->columns();
        outlet_.begin(scratch);
        walk_.shares().run([&](const Shares::Share& share) {
            for (const Band& band : walk_.bands_of(share)) {
                float* const result = outlet_.place(scratch, share, band.first_pixel);
                walk_.for_each_kind(band, [&](const PixelRows& rows) { pool(rows, band.first_pixel * width, result); });
                outlet_.pass(scratch, share, result, band.first_pixel, band.pixels(), 0, width);
            }
        });
        outlet_.finish(scratch);
    }

private:
    void pool(const PixelRows& rows, Index first, float* result) const {
        auto* const winners = winners_ ? static_cast<std::uint8_t*>(winners_->data) : nullptr;
        if (sliding_.is_reversed)
            convolution_loops().collect_winnings(rows, winners, sliding_.window.taps() - 1, result);
        else
            convolution_loops().find_maxima(rows, winners ? winners + first : nullptr, result);
    }

    Sliding sliding_;
    TensorRef winners_;
    PixelWalk walk_;
    Outlet outlet_;
};

class MaxPoolKernel final : public Kernel {
public:
    using Kernel::Kernel;

    static bool supports(const Match& match) {
        const auto& op = match.first().as<PoolOp>();
        const WindowGeometry& window = op.geometry();
        return can_list_pixels(match.first()) && match.first().input()->type == DataType::F32 && op.rule().is_max() &&
               op.rule().nan == PoolNan::Propagate && op.winner_type() == Element::UInt8 && !window.planes.adaptive &&
               !window.rows.adaptive && !window.columns.adaptive;
    }

    void plan_forward(PlanBuilder& plan) override {
        const bool has_winners = plan.needs_delta(node().output()) || plan.is_read(winners());
        Step step{.kernel = "max pool", .reads = {node().input()}, .writes = {node().output()}};
        if (has_winners) step.writes.push_back(winners());
        add(plan, step, false, has_winners ? winners() : nullptr);
    }

    void plan_backward(PlanBuilder& plan) override {
        const TensorRef delta = plan.delta(node().output());
        if (const TensorRef input_delta = plan.new_delta(node().input()))
            add(plan, {.kernel = "max pool", .reads = {delta, winners()}, .writes = {input_delta}}, true, winners());
    }

private:
    [[nodiscard]] TensorRef winners() const { return node().outputs[1]; }

    void add(PlanBuilder& plan, const Step& step, bool is_reversed, TensorRef kept_winners) const {
        const Sliding sliding{node().as<PoolOp>().geometry(), is_reversed, step.reads.front(), step.writes.front()};
        add_method(plan, step, [=](const SweepProgram& epilogue) {
            return std::make_unique<MaxPool>(sliding, kept_winners, Stencil(sliding), epilogue);
        });
    }
};

}  // namespace

void register_max_pool() {
    register_kernel<MaxPoolKernel>("CPU max pool", Device::Cpu, Origin::Lamina, {one<PoolOp>()});
}

}  // namespace lamina::cpu
