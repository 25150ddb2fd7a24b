#pragma once

#include <lamina/framework/schedule/report.h>
#include <lamina/framework/training/trainer.h>

namespace lamina {

struct Benchmark {
    double step_milliseconds = 0;  ///< The median of several windows, with the steps counted by the device.
    double samples_per_second = 0;
    PlanReport plan;
};

/// Times the step that Trainer runs, on shuffled random data. This trains the network on that data.
/// With `profile`, also times each step of the plan. Under mpirun, the job's ranks share the batch.
Benchmark benchmark_training(Network& network, const TrainingOptions& options, bool profile = false);

/// On the CPU, times a call of `Predictor`; on the GPU, the step that `predict` runs, which leaves the outputs there.
Benchmark benchmark_inference(const Network& network, Index batch_size, bool profile = false);

/// Times a token of `Generator`, sampling included, over whole turns of its window. The report has no steps, and of the
/// memory only that of the weights.
Benchmark benchmark_generation(const Network& network);

/// The kernels and memory of those steps, without running them or reserving the arena.
PlanReport report_training(Network& network, const TrainingOptions& options);
PlanReport report_inference(const Network& network, Index batch_size);

}  // namespace lamina
