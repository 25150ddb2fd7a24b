#include <lamina/cuda/kernels/rearrangements.h>
#include <lamina/cuda/kernels/sizes.h>
#include <lamina/cuda/runtime/launch.h>
#include <lamina/framework/core/fail.h>
#include <lamina/framework/kernel/kernel.h>
#include <lamina/operators/rearrangement/index_map_op.h>

namespace lamina::cuda {
namespace {

class IndexMapKernel final : public Kernel {
public:
    using Kernel::Kernel;

    void plan_forward(PlanBuilder& plan) override { add_step(plan, map(), node().input(), node().output()); }

    void plan_backward(PlanBuilder& plan) override {
        const TensorRef dy = plan.delta(node().output());
        add_step(plan, map().transposed(), dy, plan.new_delta(node().input()));
    }

private:
    [[nodiscard]] const IndexMap& map() const { return node().as<IndexMapOp>().map(); }

    void add_step(PlanBuilder& plan, const IndexMap& applied, TensorRef source, TensorRef result) const {
        const Index packs = result->size() / lanes_for(result->type, applied.channels);
        const Index all_images = result->size() / applied.channels / applied.result_pixels();
        const bool has_few_taps = applied.most_taps(applied.rows) * applied.most_taps(applied.columns) <= 4;
        const Index images = has_few_taps ? samples_for_a_thread(all_images, packs, 2) : 1;
        const Launch launch{.kernel = load_kernel(index_map_source(applied, result->type, images)),
                            .grid = {divide_up(packs / images, block_size)},
                            .arguments = {source, result, narrow(packs / images)},
                            .starts_early = true};
        plan.add({.kernel = std::string(node().op->type()),
                  .reads = {source},
                  .writes = {result},
                  .run = launch.on(CudaContext::of(plan))});
    }
};

std::string initializer(const AxisMap& axis) {
    return fmt::format(
        "{{.input = {}, .tiles = {}, .size = {}, .stride = {}, .origin = {}, .step = {}, .denominator = {}, "
        ".interpolates = {}}}",
        axis.input, axis.tiles, axis.size, axis.stride, axis.origin, axis.step, axis.denominator, axis.interpolates);
}

}  // namespace

KernelSource index_map_source(const IndexMap& map, DataType type, Index images) {
    return {fmt::format(R"(#include <lamina/cuda/device/index_map.cuh>
struct Problem {{
    using T = {};
    static constexpr int lanes = {}, images = {};
    static constexpr IndexMap map() {{ return {{{}, {}, {}, {}}}; }}
}};)",
                        device_name(type), lanes_for(type, map.channels), images, initializer(map.rows),
                        initializer(map.columns), map.channels, map.is_transposed),
            "apply_index_map<Problem>"};
}

void register_index_map() {
    register_kernel<IndexMapKernel>("CUDA index map", Device::Cuda, Origin::Lamina, {one<IndexMapOp>()});
}

}  // namespace lamina::cuda
