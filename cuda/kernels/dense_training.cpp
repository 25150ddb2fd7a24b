#include <lamina/cuda/kernels/dense_kernels.h>
#include <lamina/cuda/kernels/dense_layout.h>
#include <lamina/framework/core/registry.h>
#include <lamina/framework/kernel/counters.h>
#include <lamina/framework/objective/loss.h>
#include <lamina/framework/objective/optimizer.h>
#include <lamina/framework/workspace/back_propagation.h>
#include <lamina/framework/workspace/feed.h>
#include <lamina/operators/losses/cross_entropy_op.h>

#include <numeric>
#include <ranges>

namespace lamina::cuda {
namespace {

Argument arguments_of(const DenseFormulas& formulas) { return formula_arguments(formulas.program); }

class DenseTraining final : public WholeSteps {
public:
    DenseTraining(const WholeStepJob& job, DenseNetwork network, DenseLayout layout)
        : context_(CudaContext::of(job.plan)),
          network_(std::move(network)),
          layout_(std::move(layout)),
          loss_name_(job.layer_names.back()),
          loss_type_(job.nodes.back().op->type()),
          rule_name_(job.request.backward->optimizer()->name()) {
        const Launch launch{
            .grid = {layout_.blocks},
            .block = {block_size + 32},
            .arguments = {description(job), LateBytes([this] { return bytes_of(narrow(steps_)); }), &cycles_},
            .shared_bytes = layout_.shared_bytes,
            .is_cooperative = true};
        launch_ = launch.once_compiled(dense_training_source(network_, layout_), context_);
    }

    void run(Index count) override {
        // A GPU that also drives a display ends kernels that take seconds.
        constexpr Index most_steps = 4096;
        for (; count > 0; count -= steps_) {
            steps_ = std::min(count, most_steps);
            launch_();
        }
    }

    std::vector<double> run_timed(Index count) override {
        const Tensor cycles = Tensor::zeros({std::ssize(parts())}, DataType::I64, Device::Cuda);
        cycles_ = cycles;
        const double step = context_.milliseconds_of([&] { run(count); }) / static_cast<double>(count);
        cycles_ = {};
        std::vector<double> times = cycles.to_vector<double>();
        const double total = std::reduce(times.begin(), times.end());
        for (double& time : times) time *= step / total;
        return times;
    }

    [[nodiscard]] std::vector<PlanReport::Step> parts() const override {
        std::vector<PlanReport::Step> parts;
        const auto add = [&](Phase phase, std::vector<std::string> layers, const std::string& work) {
            parts.push_back({phase, std::move(layers), "one launch: " + work});
        };
        add(Phase::Gather, {}, "gather");
        for (const DenseNetwork::Layer& layer : network_.layers) add(Phase::Forward, layer.names, layer.operators);
        add(Phase::Loss, {loss_name_}, loss_type_);
        for (const auto& layer : std::views::reverse(network_.layers)) add(Phase::Backward, layer.names, "deltas");
        add(Phase::Update, {}, "gradients + " + rule_name_);
        return parts;
    }

    [[nodiscard]] Index bytes() const override {
        return std::transform_reduce(memory_.begin(), memory_.end(), Index{0}, std::plus{},
                                     [](const Tensor& tensor) { return tensor.bytes(); });
    }

private:
    void* zeros(Index bytes) {
        return memory_.emplace_back(Tensor::zeros({std::max<Index>(bytes, 1)}, DataType::U8, Device::Cuda)).data;
    }

    // Each of these lists the members of a struct of the kernel.

    Argument description(const WholeStepJob& job) {
        const Feed& feed = *job.request.feed;
        std::vector<Argument> members{exchange(),
                                      books(job.plan.counters()),
                                      feed.order().data,
                                      feed.position().data,
                                      network_.inputs.data,
                                      network_.targets.data,
                                      static_cast<float>(network_.input_scale),
                                      arguments_of(network_.entry)};
        for (const DenseNetwork::Layer& layer : network_.layers)
            members.insert(members.end(), {arguments_of(layer.forward), arguments_of(layer.backward)});
        members.insert(members.end(), {loss(), arguments_of(network_.matrix_rule), arguments_of(vector_rule())});

        for (size_t i = 0; i < network_.layers.size(); ++i) {
            const DenseNetwork::Layer& layer = network_.layers[i];
            const DenseLayout::Place& place = layout_.places[i];
            members.emplace_back(
                struct_of({layer.weights, narrow(layer.units), narrow(layer.inputs), narrow(layer.parameter),
                           narrow(place.forward), narrow(place.backward), narrow(place.activations),
                           narrow(place.deltas), narrow(place.sums), narrow(place.first_job)}));
        }
        for (const auto& [units, parameter, sums, first_job] : layout_.vectors)
            members.emplace_back(struct_of({narrow(units), narrow(parameter), narrow(sums), narrow(first_job)}));
        members.emplace_back(struct_of({0U, 0U, 0U, 0U}));
        return struct_of(std::move(members));
    }

    Argument exchange() {
        const auto handover = [&](Index blocks) { return struct_of({zeros(4), narrow(blocks + 1)}); };
        const auto sums_in = [](const DenseFormulas& rule) { return std::ssize(rule.program.find(Operation::Sum)); };
        const DenseLayout& l = layout_;
        const Index penalties = sums_in(network_.matrix_rule) + sums_in(vector_rule());
        return struct_of(
            {handover(std::min(l.jobs, l.blocks)), handover(l.row_blocks),
             zeros(l.fragments * DenseLayout::fragment_bytes), zeros(l.tiles * l.groups * 128 * size_of(network_.type)),
             zeros(l.slices * l.summed_units * 16), zeros(3 * l.slices * 8),
             zeros(2 * (channel_bytes(network_.matrix_rule) + channel_bytes(vector_rule()))),
             zeros(penalties * l.blocks * DenseLayout::warps * 4), narrow(network_.batch_size), narrow(l.groups),
             narrow(l.slices), narrow(l.row_blocks), narrow(l.summed_units), narrow(l.matrix_jobs), narrow(l.jobs)});
    }

    [[nodiscard]] Argument books(const Counters& counters) const {
        const Counters::TotalViews& totals = counters.totals[network_.loss->output()];
        return struct_of({network_.is_random ? &counters.draws : nullptr, &counters.samples, &totals.terms,
                          network_.loss->has_accuracy() ? &totals.hits : nullptr, &totals.weights});
    }

    Argument loss() {
        if (!network_.cross_entropy) return arguments_of(network_.pointwise_loss);
        const std::vector<double>& weights = network_.cross_entropy->class_weights();
        void* on_device = nullptr;
        if (!weights.empty()) {
            const TensorView on_host = TensorView::of(weights.data(), {std::ssize(weights)});
            on_device = memory_.emplace_back(Tensor::copy_of(on_host, DataType::F32, Device::Cuda)).data;
        }
        return struct_of(
            {on_device, static_cast<float>(network_.cross_entropy->smoothing()), static_cast<float>(network_.slope)});
    }

    [[nodiscard]] const DenseFormulas& vector_rule() const {
        return network_.vector_rule ? *network_.vector_rule : network_.matrix_rule;
    }

    CudaContext& context_;
    DenseNetwork network_;
    DenseLayout layout_;
    std::string loss_name_;
    std::string loss_type_;
    std::string rule_name_;
    std::vector<Tensor> memory_;

    std::function<void()> launch_;
    Index steps_ = 0;
    TensorView cycles_;
};

std::unique_ptr<WholeSteps> make_dense_training(const WholeStepJob& job) {
    const Execution& execution = job.plan.context().execution();
    if (execution.device != Device::Cuda || execution.precision == Precision::Fp32) return nullptr;
    std::optional<DenseNetwork> network = DenseNetwork::of(job);
    std::optional<DenseLayout> layout = network ? DenseLayout::of(*network, gpu()) : std::nullopt;
    return layout ? std::make_unique<DenseTraining>(job, *std::move(network), *std::move(layout)) : nullptr;
}

}  // namespace

void register_dense_training() { Registry<WholeStepKernel>::instance().add("CUDA dense", {make_dense_training}); }

}  // namespace lamina::cuda
