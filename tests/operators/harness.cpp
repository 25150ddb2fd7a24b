#include "operators/harness.h"

#include <lamina/framework/objective/loss.h>

#include "support/catch.h"
#include "support/compare.h"
#include "support/device.h"

#include <nlohmann/json.hpp>

#include <numeric>

namespace lamina::test {
namespace {

constexpr Execution eigen_fp64{
    .device = Device::Cpu, .precision = Precision::Fp64, .kernels = Kernels::Reference, .poison = true};

std::vector<TensorView> views_of(const std::vector<Tensor>& tensors) { return {tensors.begin(), tensors.end()}; }

/// Random values for all that a case reads, each of which `storage` holds exactly.
struct Problem {
    Problem(const Case& test, DataType storage) {
        std::uint64_t seed = 0;
        const auto draw = [&](const Shape& shape, double low, double high) {
            return Tensor::copy_of(Tensor::random(shape, ++seed, low, high, storage), DataType::F64);
        };

        const Network network(test.graph, eigen_fp64);
        for (const Graph::Input& input : test.graph.inputs()) {
            const Shape shape = input.shape.batched(test.batch_size);
            const std::optional<IntegerRange>& range = network.integers(inputs.size());
            inputs.push_back(range ? Tensor::random(shape, ++seed, static_cast<double>(range->least),
                                                    static_cast<double>(range->most + 1), DataType::I64)
                                   : draw(shape, -2, 2));
        }
        for (const auto& [name, tensor] : network.get_weights()) {
            const bool is_scale = tensor.shape.rank() == 1 && (name.ends_with("weight") || name.ends_with("var"));
            const double radius = 1 / std::sqrt(static_cast<double>(tensor.shape.without_first().size()));
            weights.push_back({name, is_scale ? draw(tensor.shape, 0.5, 1.5) : draw(tensor.shape, -radius, radius)});
        }

        if (test.loss) {
            const Loss loss({"", *test.loss}, network);
            const double least = loss.target() == Loss::Target::Values ? -1 : 0;
            targets = loss.classifies() ? loss.random_targets(test.batch_size, 0)
                                        : draw(loss.target_shape().batched(test.batch_size), least, 1);
            for (Index i = 1; loss.ignores_padding() && i < targets.size(); i += 3)
                targets.values<std::int64_t>()[i] = padding_id;
            return;
        }
        ForwardPropagation forward(network);
        forward.propagate(views_of(inputs));
        for (size_t i = 0; i < network.output_count(); ++i) deltas.push_back(draw(forward.output(i).shape, -1, 1));
    }

    /// Leaves each input, weight and bias a few levels, a power of two apart.
    void coarsen() const {
        const auto round = [](const Tensor& tensor) {
            const std::span<double> values = tensor.values<double>();
            const double step =
                std::ldexp(1, std::ilogb(std::max(std::ranges::max(values), -std::ranges::min(values))));
            for (double& value : values) value = std::round(value / step) * step;
        };
        for (const Tensor& input : inputs)
            if (is_floating(input.type)) round(input);
        for (const auto& [name, tensor] : weights)
            if (tensor.shape.rank() > 1 || name.ends_with("bias")) round(tensor);
    }

    std::vector<Tensor> inputs;
    NamedTensors weights;
    std::vector<Tensor> deltas;
    Tensor targets;
};

class Runner {
public:
    Runner(const Case& test, const Execution& execution)
        : network_(test.graph, execution),
          forward_(network_),
          backward_(network_, forward_, {.loss = test.loss, .input_deltas = test.input_deltas}),
          input_deltas_(test.input_deltas ? test.graph.inputs().size() : 0) {}

    /// The loss, or the outputs weighted by their deltas. Differences of a long sum need the extra digits.
    long double objective(const Problem& problem) {
        network_.set_weights(problem.weights);
        forward_.set_seed(7);
        forward_.propagate(views_of(problem.inputs), Mode::Training);
        if (problem.deltas.empty()) {
            backward_.reset_metrics();
            backward_.compute_loss(problem.targets);
            return backward_.metrics().loss;
        }
        long double total = 0;
        for (size_t i = 0; i < problem.deltas.size(); ++i) {
            const std::vector<double> output = forward_.output(i).to_vector<double>();
            total = std::inner_product(output.begin(), output.end(), problem.deltas[i].values<double>().begin(), total);
        }
        return total;
    }

    NamedTensors results(const Problem& problem) {
        NamedTensors results;
        const auto keep = [&](const std::string& name, const TensorView& values) {
            results.push_back({name, Tensor::copy_of(values, DataType::F64)});
        };
        const auto keep_outputs = [&](const std::string& mode) {
            for (size_t i = 0; i < network_.output_count(); ++i)
                keep(mode + " output " + std::to_string(i), forward_.output(i));
        };

        const auto loss = static_cast<double>(objective(problem));
        if (problem.deltas.empty()) keep("loss", TensorView::of(&loss, {1}));
        backward_.propagate(views_of(problem.deltas));
        keep_outputs("training");
        for (size_t i = 0; i < input_deltas_; ++i)
            keep("delta of input " + std::to_string(i), backward_.input_delta(i));
        for (const auto& [name, gradient] : backward_.get_gradients()) keep("gradient of " + name, gradient);
        for (const auto& [name, weight] : network_.get_weights()) keep(name, weight);

        forward_.propagate(views_of(problem.inputs));
        keep_outputs("inference");
        return results;
    }

private:
    Network network_;
    ForwardPropagation forward_;
    BackPropagation backward_;
    size_t input_deltas_;
};

auto& families() {
    static std::vector<std::vector<Case> (*)()> all;
    return all;
}

}  // namespace

Family::Family(const char* name, std::vector<Case> (*cases)()) noexcept {
    families().push_back(cases);
    add_test_case(std::string(name) + " match the Eigen code", "[device]", [cases] {
        for (const Case& test : cases()) check_against_eigen(test);
    });
}

std::vector<Case> all_cases() {
    std::vector<Case> cases;
    for (const auto family : families())
        for (Case& test : family()) cases.push_back(std::move(test));
    return cases;
}

Graph joining(const std::vector<Shape>& shapes, const LayerDefinition& layer) {
    Graph graph;
    Names inputs;
    for (const Shape& shape : shapes) inputs.push_back(graph.input("x" + std::to_string(inputs.size()), shape));
    graph.add(layer, inputs);
    return graph;
}

void check_gradient(const Case& test) {
    const Problem problem(test, DataType::F64);
    Runner runner(test, eigen_fp64);
    const NamedTensors results = runner.results(problem);

    const auto check = [&](const std::string& name, const Tensor& variable) {
        constexpr double step = 1e-6;
        constexpr size_t most_probes = 12;
        const std::span<double> values = variable.values<double>();
        for (size_t probe = 0; probe < std::min(values.size(), most_probes); ++probe) {
            const size_t i = values.size() <= most_probes ? probe : probe * (values.size() - 1) / (most_probes - 1);
            const double original = values[i];
            values[i] = original + step;
            const long double above = runner.objective(problem);
            values[i] = original - step;
            const long double below = runner.objective(problem);
            values[i] = original;

            INFO(test.name << ": " << name << ", element " << i);
            CHECK(named(results, name).values<double>()[i] ==
                  Approx((above - below) / (2 * step)).epsilon(1e-6).margin(1e-6));
        }
    };
    for (size_t i = 0; test.input_deltas && i < problem.inputs.size(); ++i)
        if (is_floating(problem.inputs[i].type)) check("delta of input " + std::to_string(i), problem.inputs[i]);
    for (const auto& [name, gradient] : with_prefix(results, "gradient of "))
        check("gradient of " + name, named(problem.weights, name));
}

Trial::Trial(const Case& test) : network(test.graph, {.device = Device::Cpu, .precision = Precision::Fp32}) {
    const Problem problem(test, DataType::F32);
    if (test.is_coarse) problem.coarsen();
    network.set_weights(problem.weights);
    for (const Tensor& input : problem.inputs)
        data.inputs.push_back({Tensor::copy_of(input, is_floating(input.type) ? DataType::F32 : input.type)});
}

void check_against_eigen(const Case& test) {
    const Problem problem(test, DataType::BF16);
    if (test.is_coarse) problem.coarsen();
    const NamedTensors expected = Runner(test, eigen_fp64).results(problem);
    for (const Execution& execution : all_executions()) {
        INFO(test.name << " on " << describe(execution));
        NamedTensors results;
        CHECK_NOTHROW(results = Runner(test, execution).results(problem));
        for (const auto& [name, actual] : results) {
            INFO(name);
            CHECK(relative_error(actual, named(expected, name)) <= tolerance(execution.precision));
        }
    }
}

void check_round_trip(const Case& test) {
    INFO(test.name);
    const Network network(test.graph, eigen_fp64);
    const Network loaded = Network::from_JSON(Json::parse(network.to_JSON().dump()), eigen_fp64);
    CHECK(loaded.to_JSON() == network.to_JSON());

    for (size_t i = 0; i < network.layers().size(); ++i) {
        const Layer& layer = network.layers()[i];
        const Layer rebuilt = Layer::from_JSON(layer.to_JSON(), layer.input_shapes());
        CHECK(rebuilt.to_JSON() == layer.to_JSON());

        for (size_t k = 0; k < layer.operators().size(); ++k) {
            const Json json = layer.operators()[k]->to_JSON();
            CHECK(loaded.layers()[i].operators().at(k)->to_JSON() == json);
            rebuilt.operators().at(k)->from_JSON(Json::parse(json.dump()));
            CHECK(rebuilt.operators()[k]->to_JSON() == json);
        }
    }
}

}  // namespace lamina::test
