#include <lamina/framework/kernel/kernel.h>
#include <lamina/framework/tensor/eigen.h>
#include <lamina/lamina.h>

#include "support/catch.h"
#include "support/compare.h"
#include "support/device.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <random>

namespace lamina::test {
namespace {

/// y = 2x, on Eigen only. The careless kind does not declare that its backward pass reads the input.
class Doubling final : public Operator {
public:
    explicit Doubling(bool careless) : careless_(careless) {}

    [[nodiscard]] std::string_view type() const override { return "doubling"; }
    [[nodiscard]] BackwardReads backward_reads() const override { return {.inputs = !careless_, .output = false}; }

    void forward_propagate(ForwardPropagation& forward, size_t layer, bool /*is_training*/) const override {
        as_array<float>(get_output(forward, layer)) = 2 * as_array<float>(get_input(forward, layer));
    }

    void back_propagate(ForwardPropagation& forward, BackPropagation& backward, size_t layer) const override {
        as_array<float>(get_input_delta(backward, layer)) =
            2 * as_array<float>(get_output_delta(backward, layer)) + 0 * as_array<float>(get_input(forward, layer));
    }

private:
    bool careless_;
};

struct Doubled {
    bool careless = false;

    static constexpr auto type = "doubled";
    void fields(Fields& fields) { fields.optional("careless", careless); }
    void build(Layer& layer) const { layer.host<Doubling>(careless); }
};

std::vector<std::string> kernels_in(const PlanReport& report, Phase phase) {
    std::vector<std::string> kernels;
    for (const PlanReport::Step& step : report.steps)
        if (step.phase == phase) kernels.push_back(step.kernel);
    return kernels;
}

}  // namespace

TEST_CASE("Buffers that are alive together never overlap") {
    std::mt19937 random(GENERATE(1, 2, 3));
    std::vector<Lifetime> buffers(200);
    for (Lifetime& buffer : buffers) {
        const Index first = random() % 100;
        buffer = {static_cast<Index>(1 + random() % 5000), first, first + static_cast<Index>(random() % 20)};
    }

    const MemoryLayout layout = plan_memory(buffers, 64);
    Index clashes = 0;
    std::vector<Index> alive(120);
    for (size_t i = 0; i < buffers.size(); ++i) {
        CHECK((layout.offsets[i] % 64 == 0 && layout.offsets[i] + buffers[i].bytes <= layout.bytes));
        for (Index step = buffers[i].first; step <= buffers[i].last; ++step) alive[step] += buffers[i].bytes;
        for (size_t j = 0; j < i; ++j)
            clashes += buffers[i].first <= buffers[j].last && buffers[j].first <= buffers[i].last &&
                       layout.offsets[i] < layout.offsets[j] + buffers[j].bytes &&
                       layout.offsets[j] < layout.offsets[i] + buffers[i].bytes;
    }
    CHECK(clashes == 0);
    CHECK(layout.bytes < std::ranges::max(alive) * 5 / 4);
}

TEST_CASE("A deep network predicts in the memory of two layers", "[device]") {
    const Network network({64, 64, 16}, std::vector<LayerDefinition>(20, Pool2d{.window = 1, .activation = "tanh"}),
                          execution());
    const Index layer_bytes = Index{64} * 64 * 16 * 4;
    // Beside them are the output and the positions of the maxima.
    CHECK(report_inference(network, 1).arena_bytes <= 3 * layer_bytes + layer_bytes / 4 + 1024);
}

TEST_CASE("Batch norm and add and ReLU fuse unless library kernels are asked for", "[device]") {
    Graph graph;
    const auto x = graph.input("x", {4, 4, 8});
    graph.add(Add{.activation = "relu"}, {graph.add(BatchNorm{}), x});
    const TrainingOptions options{MeanSquaredError{}, Sgd{}};

    Network fused(graph, {.device = device()});
    CHECK(kernels_in(report_training(fused, options), Phase::Forward) ==
          std::vector<std::string>{"batch_norm statistics", "batch_norm + add + relu"});

    const Network unfused(graph, {.device = device(), .kernels = Kernels::Library});
    const std::vector<std::string> kernels = kernels_in(report_inference(unfused, 32), Phase::Forward);
    CHECK(kernels.size() >= 3);
    CHECK(std::ranges::none_of(kernels, [](const std::string& name) { return name.find('+') != std::string::npos; }));
}

TEST_CASE("An activation of the user's own fuses and trains and round-trips", "[device]") {
    register_activation("softsign", {.value = [](const Symbol& x) { return x / (1 + abs(x)); },
                                     .delta = [](const Symbol&, const Symbol& y,
                                                 const Symbol& dy) { return dy * (1 - abs(y)) * (1 - abs(y)); }});
    CHECK_THROWS_WITH(register_activation("softsign", {}), mentions("already registered"));

    const Graph graph({1}, {Dense{.units = 1, .activation = "softsign"}});
    Network network = Network::from_JSON(graph.to_JSON(), execution());
    const Network wide({8}, {Dense{.units = 32, .activation = "softsign"}}, execution());
    CHECK(std::ranges::count_if(kernels_in(report_inference(wide, 1), Phase::Forward),
                                [](const std::string& kernel) { return kernel.ends_with("bias + softsign"); }) == 1);

    const Dataset data(Tensor::from({2}, std::vector<float>{1, -3}), Tensor::from({2}, std::vector<float>{0.5, -0.75}));
    Trainer(network, {.loss = MeanSquaredError{}, .optimizer = Adam{.learning_rate = 0.05}, .epochs = 400}).fit(data);
    CHECK(named(network.get_weights(), "dense_0.weight").to_vector<double>()[0] == Approx(1).epsilon(0.02));
}

TEST_CASE("An operator with only Eigen code runs on the CPU and is refused on the GPU", "[device]") {
    register_layer<Doubled>();
    const Network network = Network::from_JSON(Graph({2}, {Doubled{}}).to_JSON(), execution());
    ForwardPropagation forward(network);
    const Tensor input = Tensor::from({1, 2}, std::vector<float>{1, 3});
    if (device() == Device::Cpu)
        CHECK(forward.predict(input).to_vector<float>() == std::vector<float>{2, 6});
    else
        CHECK_THROWS_WITH(forward.predict(input),
                          mentions("layer 'doubled_0': the doubling operator has no cuda kernel"));
}

TEST_CASE("Poison exposes a read that an operator did not declare") {
    for (const bool careless : {false, true}) {
        Network network({64}, {Dense{.units = 64, .bias = false}, Doubled{careless}}, execution());
        ForwardPropagation forward(network);
        BackPropagation backward(network, forward, {});
        forward.propagate(Tensor::random({1, 64}, 1), Mode::Training);
        backward.propagate(Tensor::random({1, 64}, 2));
        CHECK(std::isnan(backward.get_gradients().at(0).tensor.values<float>()[0]) == careless);
    }
}

TEST_CASE("Results on the CPU do not depend on the number of threads") {
    const auto gradients = [](int threads) {
        Network network({33, 31, 24}, {BatchNorm{.activation = "gelu"}, Pool2d{}, Dropout{}},
                        {.device = Device::Cpu, .threads = threads});
        ForwardPropagation forward(network);
        BackPropagation backward(network, forward, {});
        forward.propagate(Tensor::random({5, 33, 31, 24}, 1), Mode::Training);
        backward.propagate(Tensor::random(network.output_shape().batched(5), 2));
        return backward.get_gradients().at(0).tensor.to_vector<float>();
    };
    CHECK(gradients(1) == gradients(3));
}

}  // namespace lamina::test
