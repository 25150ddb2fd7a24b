// Forecasts a column of a table with an LSTM, and compares that with repeating the last value.
//
//   forecast examples/sales.csv sales

#include <lamina/lamina.h>

#include <nlohmann/json.hpp>

#include <cmath>
#include <iostream>

using namespace lamina;

constexpr auto description = R"({
    "inputs": {"series": "auto"},
    "layers": [{"type": "lstm", "units": 32}, {"type": "dense", "units": "auto"}],
    "data": {"window": 28},
    "training": {"loss": "mse", "optimizer": {"type": "adam", "learning_rate": 0.01}, "schedule": {"type": "cosine"},
                 "batch_size": 32, "epochs": 60, "validation_split": 0.2}
})";

int main(int count, char** arguments) try {
    if (count != 3) throw Error("usage: forecast TABLE COLUMN");
    const Blueprint blueprint = Blueprint::from_JSON(Json::parse(description));
    const auto table = open_data(arguments[1], blueprint, {.table = {.target = arguments[2]}});
    const Run run = train_model(blueprint, *table);

    const auto in_units = [&](const Tensor& values) { return in_target_units(run.model, values).to_vector<double>(); };
    const std::vector<double> forecasts = in_units(predict(run.model.network, run.data));
    const std::vector<double> truths = in_units(run.data.targets);

    // The latest windows were held out. Each sample's last value is the target of the one before it.
    double error = 0;
    double naive_error = 0;
    for (const auto sample : run.samples) {
        error += std::abs(forecasts[sample] - truths[sample]) / static_cast<double>(run.samples.size());
        naive_error += std::abs(truths[sample - 1] - truths[sample]) / static_cast<double>(run.samples.size());
    }
    std::cout << "Mean error on the last " << run.samples.size() << " rows: " << error << ", and " << naive_error
              << " by repeating the last value\n";
    return error < naive_error ? 0 : 1;
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
