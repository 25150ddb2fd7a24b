// The program on tables.

#include "project.h"

namespace lamina::test {

TEST_CASE("A table trains with no description, and its model takes raw rows", "[device]") {
    const Project project;
    std::string table = "Plants of 2024\r\nheight;soil;weight;kind\r\n";
    for (int plant = 0; plant < 60; ++plant)
        table += fmt::format("{},5;{};{};{}\r\n", plant, plant % 2 == 0 ? "clay" : "sand", 1000 + 10 * plant,
                             plant < 30 ? "herb" : "shrub");
    project.write("plants.csv", table);

    const Outcome training = project.run(
        "train --data plants.csv --validation-data plants.csv --target kind --target weight --out m.safetensors");
    CHECK_THAT(training.err, mentions("Predicting 'kind' (2 classes), 'weight' (a value) from 2 columns"));
    const Json scores = Json::parse(project.run("evaluate m.safetensors --data plants.csv --json").out);
    CHECK(scores.at("outputs").at("predicted_kind").at("accuracy").get<double>() > 0.95);
    CHECK(scores.at("outputs").at("predicted_weight").at("r2").get<double>() > 0.95);

    project.write("new.csv", "soil,height\nclay,50.5\n");
    const std::string answer = project.run("predict m.safetensors --data new.csv --out /dev/stdout").out;
    const std::string start = "prediction_kind,prediction_weight,probability_kind_herb,probability_kind_shrub\nshrub,";
    REQUIRE(answer.starts_with(start));
    CHECK(std::stod(answer.substr(start.size())) == Approx(1500).margin(30));

    project.check_refused("train --data plants.csv --target knd --out n.safetensors", {"line 2", "'kind'"});
    project.check_refused("train --data x.npy --target kind --out n.safetensors", {"only a table has columns"});
    project.check_refused("evaluate m.safetensors --data new.csv", {"new.csv", "needs the column 'kind'"});
}

}  // namespace lamina::test
