#include <lamina/cpu/floats.h>
#include <lamina/cpu/parts.h>
#include <lamina/cpu/sequence/kernels.h>
#include <lamina/cpu/sequence/loops.h>
#include <lamina/framework/core/host_cache.h>
#include <lamina/framework/core/parallel.h>
#include <lamina/framework/kernel/kernel.h>
#include <lamina/operators/normalization/layer_norm_op.h>

#include <algorithm>

namespace lamina::cpu {
namespace {

class LayerNormKernel final : public Kernel {
public:
    using Kernel::Kernel;

    static bool supports(const Match& match) {
        const TensorRef input = match.first().input();
        return input->type == DataType::F32 && input->columns() >= vector_lanes();
    }

    void plan_forward(PlanBuilder& plan) override {
        plan.add({.kernel = "layer_norm", .reads = node().inputs, .writes = node().outputs, .run = [this] {
                      parallel_for(rows_, columns_ / 2, [&](Index begin, Index end) {
                          sequence_loops().normalize(rows_of(begin, end, node().output()));
                      });
                  }});
    }

    // Each part of the rows has sums of its own for the gradients.
    void plan_backward(PlanBuilder& plan) override {
        constexpr Index least_values = 8192;
        const TensorRef delta = plan.delta(node().output());
        const TensorRef wanted = plan.new_delta(node().input());
        const TensorRef result = wanted ? wanted : plan.tensor_like(delta);
        const Index parts = std::clamp<Index>(delta->size() / least_values, 1, default_thread_count());
        const Index stride = round_up(columns_, line_floats);
        const TensorRef memory = plan.scratch(2 * parts * stride * Index{sizeof(float)});

        const auto run = [=, this] {
            const Rows sums{floats_of(memory), stride};
            parallel_for(parts, least_values, [&](Index begin, Index end) {
                std::fill(sums[2 * begin], sums[2 * end], 0);
                for (Index part = begin; part < end; ++part) {
                    const Index first = rows_ * part / parts;
                    NormedRows own = rows_of(first, rows_ * (part + 1) / parts, result);
                    own.output_delta = floats_of(delta) + first * columns_;
                    own.sums = sums.from(2 * part);
                    sequence_loops().normalize_deltas(own);
                }
            });
            add_parts(sums[0], 2 * stride, sums[2], parts - 1, 2 * stride);
            for (Index i = 0; !op_.is_frozen() && i < (op_.has_bias() ? 2 : 1); ++i)
                std::copy_n(sums[i], columns_, floats_of(&op_.gradient(i)));
        };
        plan.add({.kernel = "layer_norm, deltas",
                  .reads = {node().input(), node().outputs[1], delta},
                  .writes = {result},
                  .scratch = memory,
                  .run = run});
    }

private:
    [[nodiscard]] NormedRows rows_of(Index begin, Index end, TensorRef result) const {
        return {.rows = end - begin,
                .columns = columns_,
                .is_centred = op_.is_centred(),
                .epsilon = static_cast<float>(op_.epsilon()),
                .weight = floats_of(node().parameter(0)),
                .bias = op_.has_bias() ? floats_of(node().parameter(1)) : nullptr,
                .input = floats_of(node().input()) + begin * columns_,
                .statistics = floats_of(node().outputs[1]) + 2 * begin,
                .result = floats_of(result) + begin * columns_};
    }

    const LayerNormOp& op_ = node().as<LayerNormOp>();
    Index rows_ = node().input()->rows();
    Index columns_ = node().input()->columns();
};

}  // namespace

void register_layer_norm() {
    register_kernel<LayerNormKernel>("CPU layer norm", Device::Cpu, Origin::Lamina, {one<LayerNormOp>()});
}

}  // namespace lamina::cpu
