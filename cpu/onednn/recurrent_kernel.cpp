#include <lamina/cpu/onednn/kernels.h>
#include <lamina/cpu/onednn/primitive.h>
#include <lamina/framework/plan/kernel.h>
#include <lamina/operators/recurrent/host_recurrence.h>

#include <atomic>

namespace lamina::cpu {
namespace {

constexpr auto name = "recurrence with oneDNN products";

/// The operator's own passes, with oneDNN's product for Eigen's.
class RecurrentKernel final : public Kernel {
public:
    using Kernel::Kernel;

    static bool supports(const Match& match) { return match.first().input()->type == DataType::F32; }

    void plan_forward(PlanBuilder& plan) override {
        plan.add({.kernel = name,
                  .reads = node().inputs,
                  .writes = node().outputs,
                  .run = [this, is_training = plan.is_training()] {
                      passes_.forward(is_training);
                      check(status_.exchange(dnnl_success));
                  }});
    }

    void plan_backward(PlanBuilder& plan) override {
        const TensorRef delta = plan.delta(node().output());
        const TensorRef input_delta = plan.new_delta(node().input());
        Step step{.kernel = name, .reads = node().inputs, .writes = {input_delta}, .run = [this, delta, input_delta] {
                      passes_.backward(*delta, input_delta);
                      check(status_.exchange(dnnl_success));
                  }};
        step.reads.push_back(delta);
        step.reads.insert(step.reads.end(), node().outputs.begin() + 1, node().outputs.end());
        plan.add(std::move(step));
    }

private:
    void multiply(const BlockProduct<float>& product) {
        const auto& [a, b, c, rows, columns, depth, adds] = product;
        const dnnl_status_t status =
            dnnl_sgemm(a.transposed ? 'T' : 'N', b.transposed ? 'T' : 'N', rows, columns, depth, 1, a.data, a.stride,
                       b.data, b.stride, adds ? 1 : 0, c.data, c.stride);
        if (status != dnnl_success) status_ = status;
    }

    std::atomic<dnnl_status_t> status_ = dnnl_success;
    HostRecurrence passes_{node().as<RecurrentOp>(), node().inputs, node().outputs,
                           [this](const BlockProduct<float>& product) { multiply(product); }};
};

}  // namespace

void register_onednn_recurrent() {
    register_kernel<RecurrentKernel>(name, Device::Cpu, Origin::Library, {one<RecurrentOp>()});
}

}  // namespace lamina::cpu
