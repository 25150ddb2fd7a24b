// Losses and optimizers run only within a training step. These cases take one step, and then repeat those of its
// phases that are in question.

#include <lamina/framework/objective/criterion.h>
#include <lamina/framework/workspace/plan.h>
#include <lamina/lamina.h>

#include "bench.h"

#include <nlohmann/json.hpp>

namespace lamina::bench {
namespace {

class TrainingStep {
public:
    TrainingStep(Bench& bench, const Shape& batch, const LayerDefinition& layer, const Objective& objective)
        : network_(batch.without_first(), {layer}, bench.execution()),
          forward_(network_, Queue::Thread),
          backward_(network_, forward_, objective),
          targets_(backward_.loss()->losses().front().random_targets(batch[0], 0)) {
        const Tensor inputs = Tensor::uninitialized(batch, DataType::F32, bench.execution().device);
        fill_uniform(inputs, 0, -1, 1);
        forward_.propagate(inputs, Mode::Training);
        backward_.compute_loss(targets_);
        backward_.propagate();
        synchronize(inputs.device);
    }

    [[nodiscard]] Plan& plan() {
        return forward_.plan({.batch_size = targets_.shape[0], .loss = backward_.loss(), .backward = &backward_});
    }
    [[nodiscard]] const TensorView& targets() const { return targets_; }

private:
    Network network_;
    ForwardPropagation forward_;
    BackPropagation backward_;
    Tensor targets_;
};

}  // namespace

void time_losses(Bench& bench) {
    for (const std::string& type : LossDefinition::registered_types())
        for (const auto& [size, batch] : {std::pair{" small", Shape{256, 10}}, {" large", Shape{32768, 1000}}}) {
            if (!bench.wants("loss " + type + size)) continue;
            TrainingStep step(bench, batch, Activation{"identity"},
                              {.loss = LossDefinition::from_JSON(type), .input_deltas = true});

            // Each pass reads the predictions and the targets, and the second writes the deltas.
            const Index bytes = 3 * batch.size() * size_of(bench.type()) + 2 * step.targets().bytes();
            bench.time("loss " + type + size, bytes, [&plan = step.plan()] { plan.run(Phase::Loss, Phase::Backward); });
        }
}

void time_optimizers(Bench& bench) {
    for (const std::string& type : OptimizerDefinition::registered_types())
        for (const auto& [size, side] : {std::pair{" small", Index{128}}, {" large", Index{5120}}}) {
            if (!bench.wants("optimizer " + type + size)) continue;
            TrainingStep step(bench, {4, side}, Dense{.units = side, .bias = false},
                              {.loss = MeanSquaredError{}, .optimizer = OptimizerDefinition::from_JSON(type)});

            // All is read and written, but for the gradient and any 16-bit copy of the weights.
            const Index once = side * side * Index{sizeof(float)};
            bench.time("optimizer " + type + size, 2 * step.plan().report().parameter_bytes - once,
                       [&plan = step.plan()] { plan.run(Phase::Update, Phase::Update); });
        }
}

}  // namespace lamina::bench
