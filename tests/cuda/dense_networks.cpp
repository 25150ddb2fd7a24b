// Narrow dense networks, which one launch trains for many steps, and one kernel infers.

#include <lamina/cuda/kernels/dense_kernels.h>
#include <lamina/cuda/kernels/dense_layout.h>
#include <lamina/framework/core/registry.h>
#include <lamina/framework/objective/criterion.h>
#include <lamina/framework/training/benchmark.h>
#include <lamina/framework/workspace/feed.h>
#include <lamina/lamina.h>

#include "cuda/compiles.h"
#include "support/catch.h"
#include "support/compare.h"
#include "support/device.h"

namespace lamina::test {
namespace {

struct Case {
    std::string name;
    Shape input;
    std::vector<LayerDefinition> layers;
    TrainingOptions options;
    Index samples;  ///< Not a multiple of the batch size.
};

std::vector<Case> cases() {
    const auto dense = [](Index units, const char* activation = "") {
        return Dense{.units = units, .activation = activation};
    };
    return {
        {"classifier",
         {28},
         {dense(128, "relu"), dense(128, "relu"), dense(2)},
         {.loss = CrossEntropy{}, .optimizer = Adam{}, .batch_size = 256},
         900},
        {"odd widths",
         {13},
         {Scaling{.offset = 0.5, .scale = 2}, dense(77, "gelu"), Dropout{.rate = 0.2}, dense(141, "tanh"),
          Dense{.units = 9, .bias = false}, dense(21)},
         {.loss = CrossEntropy{.label_smoothing = 0.1},
          .optimizer = AdamW{.weight_decay = 0.5, .amsgrad = true},
          .batch_size = 37,
          .schedule = {.type = RateSchedule::Type::Cosine, .warmup_epochs = 0.5}},
         190},
        {"penalties",
         {5},
         {Dropout{.rate = 0.1}, dense(40), PRelu{.slopes = PRelu::Slopes::Channel}, dense(3, "sigmoid")},
         {.loss = Huber{.delta = 0.5},
          .optimizer = Sgd{.learning_rate = 0.05, .momentum = 0.9, .nesterov = true},
          .batch_size = 16,
          .regularization = {.l1 = 1e-3, .l2 = 1e-2},
          .clipping = {.value = 0.05}},
         65},
        {"one layer",
         {3},
         {Dense{.units = 1, .bias = false}},
         {.loss = BinaryCrossEntropy{.reduction = Reduction::Sum}, .optimizer = RmsProp{}, .batch_size = 3},
         20},
        {"wide",
         {20, 21},
         {Flatten{}, dense(300, "silu"), dense(200, "elu"), dense(3)},
         {.loss = CrossEntropy{.class_weights = {0.2, 1, 3}},
          .optimizer = Sgd{.learning_rate = 0.1},
          .batch_size = 100},
         250},
        {"large batches",
         {10},
         {dense(48, "tanh"), dense(33, "softplus"), dense(18)},
         {.loss = MeanSquaredError{}, .optimizer = Adagrad{.initial_accumulator_value = 0.1}, .batch_size = 4500},
         9700},
    };
}

bool is_one_launch(const PlanReport& plan) { return plan.steps.front().kernel.starts_with("one launch"); }

Execution on_gpu(Precision precision, Kernels kernels = Kernels::Auto) {
    return {.device = Device::Cuda, .precision = precision, .kernels = kernels, .tune = false};
}

struct Outcome {
    NamedTensors changes;
    Metrics metrics;
    double loss_afterwards = 0;  ///< From the copies of the weights that kernels read.
    Index steps = 0;
};

/// Two passes, `stretch` batches at a time. The second starts from the state that the first has left in memory.
Outcome train(const Case& c, const Execution& where, Index stretch = max_elements) {
    Network network(c.input, c.layers, where);
    const NamedTensors start = network.get_weights();
    ForwardPropagation forward(network);
    BackPropagation backward(network, forward, c.options.objective());
    const Dataset data(Tensor::random(c.input.batched(c.samples), 1),
                       backward.loss()->losses().front().random_targets(c.samples, 2));
    Feed feed(forward, make_resident(data, where.device), c.samples,
              {.batch_size = c.options.batch_size, .loss = backward.loss(), .backward = &backward});
    REQUIRE(is_one_launch(feed.plan().report()) == (where.device == Device::Cuda && where.kernels == Kernels::Auto));

    backward.begin_run(2, divide_up(c.samples, c.options.batch_size));
    std::vector<std::int32_t> order = in_order(c.samples);
    for (const std::uint64_t pass : {1, 2}) {
        shuffle(order, pass);
        for (feed.start(order); !feed.done();) feed.advance(stretch);
    }

    Outcome outcome{network.get_weights(), backward.metrics(), 0, backward.step_count()};
    for (size_t i = 0; i < start.size(); ++i) {
        const std::span changes = outcome.changes[i].tensor.values<float>();
        std::ranges::transform(changes, start[i].tensor.values<float>(), changes.begin(), std::minus{});
    }
    outcome.loss_afterwards = evaluate(network, c.options.loss, data, c.samples).loss;
    return outcome;
}

void check_matches_libraries(const Case& c, Precision precision) {
    const Outcome exact = train(c, {.device = Device::Cpu, .threads = 1});
    const Outcome library = train(c, on_gpu(precision, Kernels::Library));
    const Outcome ours = train(c, on_gpu(precision));

    // Steps magnify rounding, by as much as the libraries' own results show.
    for (size_t i = 0; i < exact.changes.size(); ++i) {
        INFO(exact.changes[i].name);
        const double rounding = relative_error(library.changes[i].tensor, exact.changes[i].tensor);
        CHECK(relative_error(ours.changes[i].tensor, exact.changes[i].tensor) <= 2 * rounding + tolerance(precision));
    }
    const auto near = [&](double expected) { return Approx(expected).epsilon(tolerance(precision) / 4); };
    CHECK(ours.steps == library.steps);
    CHECK(ours.metrics.samples == 2 * c.samples);
    CHECK(ours.metrics.loss == near(library.metrics.loss));
    CHECK(ours.loss_afterwards == near(library.loss_afterwards));
    CHECK(ours.metrics.accuracy.value_or(-1) == Approx(library.metrics.accuracy.value_or(-1)).margin(0.01));
    CHECK(ours.metrics.l1_penalty.value_or(-1) == near(library.metrics.l1_penalty.value_or(-1)));
    CHECK(ours.metrics.l2_penalty.value_or(-1) == near(library.metrics.l2_penalty.value_or(-1)));
}

void check_repeats(const Case& c, Precision precision) {
    const Outcome at_once = train(c, on_gpu(precision));
    const Outcome singly = train(c, on_gpu(precision), 1);
    for (size_t i = 0; i < at_once.changes.size(); ++i)
        CHECK(relative_error(singly.changes[i].tensor, at_once.changes[i].tensor) == 0);
    CHECK(singly.metrics.loss == at_once.metrics.loss);
}

/// Calls `action` with what the kernel makes of training the network, on the CPU, whose plans are offered to it too.
void inspect(Network& network, const TrainingOptions& options,
             std::function<void(std::optional<cuda::DenseNetwork>)> action) {
    static decltype(action) current;
    [[maybe_unused]] static const bool is_registered = [] {
        Registry<WholeStepKernel>::instance().add("inspection", {[](const WholeStepJob& job) {
                                                      if (current)
                                                          std::exchange(current, {})(cuda::DenseNetwork::of(job));
                                                      return std::unique_ptr<WholeSteps>();
                                                  }});
        return true;
    }();
    current = std::move(action);
    std::ignore = report_training(network, options);
    REQUIRE(!current);
}

const cuda::Gpu hopper{.architecture = cuda::hopper, .multiprocessors = 132, .most_shared_bytes = 227 << 10};

}  // namespace

TEST_CASE("The kernel that trains dense networks compiles") {
    DataType type = DataType::F32;
    for (const Case& c : cases()) {
        INFO(c.name);
        type = type == DataType::F32 ? DataType::BF16 : DataType::F32;
        Network network(c.input, c.layers, {.device = Device::Cpu});
        inspect(network, c.options, [&](std::optional<cuda::DenseNetwork> dense) {
            REQUIRE(dense);
            dense->type = type;
            const std::optional<cuda::DenseLayout> layout = cuda::DenseLayout::of(*dense, hopper);
            REQUIRE(layout);
            CHECK(cuda::compile(cuda::dense_training_source(*dense, *layout), cuda::hopper).warnings.empty());
        });
    }
}

TEST_CASE("Other networks, objectives and GPUs are left to the ordinary plan") {
    const auto is_taken = [](std::vector<LayerDefinition> layers, const TrainingOptions& options,
                             const cuda::Gpu& gpu = hopper) {
        layers.emplace_back(Dense{.units = 2});
        Network network({8}, layers, {.device = Device::Cpu});
        bool taken = false;
        inspect(network, options, [&](const auto& dense) { taken = dense && cuda::DenseLayout::of(*dense, gpu); });
        return taken;
    };
    const Dense narrow{.units = 32, .activation = "relu"};
    const TrainingOptions plain{.loss = CrossEntropy{}, .optimizer = Adam{}};
    CHECK(is_taken({narrow}, plain));
    CHECK(!is_taken({narrow, BatchNorm{}}, plain));
    CHECK(!is_taken({narrow, Activation{.function = "softmax"}}, plain));
    CHECK(!is_taken({Dense{.units = 1024}, Dense{.units = 1024}}, plain));
    CHECK(!is_taken({narrow}, {.loss = CrossEntropy{}, .optimizer = Adam{}, .clipping = {.norm = 1}}));
    CHECK(!is_taken({narrow}, {.loss = CrossEntropy{}, .optimizer = Adam{}, .accumulation = 2}));
    CHECK(!is_taken({narrow}, plain, {.architecture = 80, .multiprocessors = 108, .most_shared_bytes = 163 << 10}));
}

TEST_CASE("One launch trains a dense network as the libraries do", "[device][gpu]") {
    if (cuda::gpu().architecture != cuda::hopper) return;
    for (const Case& c : cases())
        for (const Precision precision : {Precision::Tf32, Precision::Bf16}) {
            DYNAMIC_SECTION(c.name << " in " << to_string(precision)) {
                check_repeats(c, precision);
                check_matches_libraries(c, precision);
            }
        }
}

TEST_CASE("The kernel for a chain of dense layers compiles") {
    const TensorView weights{nullptr, {1}, GENERATE(DataType::F32, DataType::F16)};
    const TensorView values{nullptr, {1, 200}, DataType::F32};
    Sweep sweep = Sweep::over(values);
    sweep.store(&values, tanh(Symbol::element(&values) + Symbol::channel(&values)));
    const cuda::DenseFormulas formulas{SweepProgram(sweep), {.given = &values, .returned = &values}};
    const std::vector<cuda::DenseLink> links{{13, 144, &weights, formulas}, {144, 3, &weights, formulas}};
    check_compiles(cuda::dense_inference_source(links, 32));
}

TEST_CASE("One kernel infers through a chain of dense layers", "[device][gpu]") {
    constexpr std::array precisions{Precision::Bf16, Precision::Tf32, Precision::Fp16};
    for (size_t turn = 0; const Case& c : cases()) {
        if (c.name == "one layer") continue;
        const Precision precision = precisions.at(turn++ % precisions.size());
        INFO(c.name << " in " << to_string(precision));
        const Network network(c.input, c.layers, on_gpu(precision));
        Network exact(c.input, c.layers, {.device = Device::Cpu});
        exact.set_weights(network.get_weights());

        // In the second, each block takes several slices.
        const Index batch_size = c.name == "large batches" ? 40'001 : c.options.batch_size;
        const Dataset data(Tensor::random(c.input.batched(batch_size + 5), 1));
        CHECK(relative_error(predict(network, data, batch_size), predict(exact, data, batch_size)) <
              tolerance(precision));
        const auto steps = report_inference(network, batch_size).steps;
        CHECK(std::ranges::count(steps, "dense chain", &PlanReport::Step::kernel) == 1);
    }
}

}  // namespace lamina::test
