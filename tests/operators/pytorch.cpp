// Results against PyTorch's, from the files in tests/reference.

#include <lamina/lamina.h>

#include "support/catch.h"
#include "support/compare.h"
#include "support/device.h"

#include <nlohmann/json.hpp>

#include <cmath>
#include <filesystem>
#include <set>

namespace lamina::test {
namespace {

Safetensors reference(const std::string& name) { return read_safetensors("tests/reference/" + name + ".safetensors"); }

std::set<std::string> references_starting(const std::string& start) {
    std::set<std::string> names;
    std::error_code missing;
    for (const auto& file : std::filesystem::directory_iterator("tests/reference", missing))
        if (file.path().extension() == ".safetensors" && file.path().stem().string().starts_with(start))
            names.insert(file.path().stem());
    return names;
}

/// The rounded precisions are held to the Eigen code instead: here they would move ties and kinks.
std::vector<Execution> exact_executions() {
    std::vector<Execution> executions = all_executions();
    std::erase_if(executions,
                  [](const Execution& e) { return e.precision != Precision::Fp32 && e.precision != Precision::Fp64; });
    return executions;
}

void check_all(const NamedTensors& actual, const NamedTensors& expected, double most) {
    REQUIRE(actual.size() == expected.size());
    for (const auto& [name, tensor] : actual) {
        INFO(name);
        CHECK(relative_error(tensor, named(expected, name)) <= most);
    }
}

void check_training(const std::string& name) {
    const Safetensors file = reference(name);
    Json description = Json::parse(file.metadata.at("description"));
    TrainingOptions options = TrainingOptions::from_JSON(description["training"]);
    options.epochs = 1;
    options.shuffle = false;
    description.erase("training");

    for (const Execution& execution : exact_executions()) {
        INFO(name << " on " << describe(execution));
        Network network = Network::from_JSON(description, execution);
        network.set_weights(with_prefix(file.tensors, "initial."));
        const History history =
            Trainer(network, options).fit(Dataset(named(file.tensors, "inputs"), named(file.tensors, "target")));

        // Five steps compound the rounding; PyTorch's own fp32 is 1e-5 from these.
        const double most = execution.precision == Precision::Fp64 ? 1e-10 : 1e-4;
        CHECK(history.epochs.at(0).training.loss ==
              Approx(named(file.tensors, "loss").values<double>()[0]).epsilon(most));
        check_all(network.get_weights(), with_prefix(file.tensors, "final."), most);
    }
}

void check_layers(const std::string& family) {
    const Safetensors file = reference(family);
    REQUIRE(!file.metadata.empty());
    for (const auto& [name, description] : file.metadata)
        for (const Execution& execution : exact_executions()) {
            INFO(name << " on " << describe(execution));
            const NamedTensors tensors = with_prefix(file.tensors, name + "/");
            Network network = Network::from_JSON(Json::parse(description), execution);
            network.set_weights(with_prefix(tensors, "weight."));
            ForwardPropagation forward(network);
            BackPropagation backward(network, forward, {.input_deltas = true});
            forward.propagate(named(tensors, "input"), Mode::Training);
            backward.propagate(named(tensors, "output_delta"));

            const double most = tolerance(execution.precision);
            CHECK(relative_error(forward.output(), named(tensors, "output")) <= most);
            CHECK(relative_error(backward.input_delta(), named(tensors, "input_delta")) <= most);
            check_all(backward.get_gradients(), with_prefix(tensors, "gradient."), most);
        }
}

/// A static one of these adds a test for each file whose name starts so.
struct References {
    References(const char* start, const char* claim, void (*check)(const std::string&)) noexcept {
        for (const std::string& name : references_starting(start))
            add_test_case(claim + (": " + name), "[device]", [=] { check(name); });
    }
};

const References trainings("training_", "Training steps give PyTorch's weights and running statistics", check_training);
const References layers("layers", "Layers give PyTorch's outputs and gradients", check_layers);

}  // namespace

TEST_CASE("Every registered optimizer and loss has a training reference") {
    std::set<std::string> covered;
    for (const std::string& name : references_starting("training_")) {
        const Json description = Json::parse(reference(name).metadata.at("description"));
        for (const char* key : {"optimizer", "loss"}) {
            const Json& setting = description.at("training").at(key);
            covered.insert(setting.is_string() ? setting : setting.at("type"));
        }
    }
    for (const auto& types : {OptimizerDefinition::registered_types(), LossDefinition::registered_types()})
        for (const std::string& type : types) {
            INFO(type);
            CHECK(covered.contains(type));
        }
}

TEST_CASE("Activations give PyTorch's values at extremes and NaN too", "[device]") {
    const Safetensors file = reference("activations");
    const Tensor& x = named(file.tensors, "x");
    const std::vector<double> inputs = x.to_vector<double>();

    for (const std::string& name : Registry<ActivationFactory>::instance().names())
        for (const Execution& execution : exact_executions()) {
            if (name == "softmax") continue;
            Network network({1}, {Activation{name}}, execution);
            ForwardPropagation forward(network);
            BackPropagation backward(network, forward, {.input_deltas = true});
            forward.propagate(x, Mode::Training);
            backward.propagate(Tensor::random(x.shape, 0, 1, 1));

            const auto check = [&](const TensorView& result, const std::string& what) {
                const std::vector<double> actual = result.to_vector<double>();
                // In the result's type, since exp(100) overflows fp32.
                const std::vector<double> expected =
                    Tensor::copy_of(named(file.tensors, name + what), result.type).to_vector<double>();
                for (size_t i = 0; i < inputs.size(); ++i) {
                    // A slope at NaN or infinity has no meaning, and PyTorch's own paths disagree on it.
                    if (what == ".slope" && !std::isfinite(inputs[i])) continue;
                    INFO(name << what << " at " << inputs[i] << " on " << describe(execution) << ": " << actual[i]
                              << " for " << expected[i]);
                    const double most = tolerance(execution.precision) * std::max(1.0, std::abs(expected[i]));
                    CHECK((std::isfinite(expected[i])
                               ? std::abs(actual[i] - expected[i]) <= most
                               : actual[i] == expected[i] || (std::isnan(actual[i]) && std::isnan(expected[i]))));
                }
            };
            check(forward.output(), ".y");
            check(backward.input_delta(), ".slope");
        }
}

}  // namespace lamina::test
