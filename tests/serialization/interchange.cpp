#include <lamina/lamina.h>

#include "support/catch.h"
#include "support/compare.h"
#include "support/device.h"
#include "support/temporary_folder.h"

#include <cmath>
#include <fstream>

namespace lamina::test {

// Never write these files anew: they stand for those that users have.
TEST_CASE("Trained models of the first format still give their predictions", "[device]") {
    struct Kept {
        std::string model;
        std::string data;
        std::vector<std::string> classes;
    };
    const Path folder = "tests/reference/format-1";
    for (const auto& [name, data, classes] :
         {Kept{"table", "plants.csv", {"fern", "moss", "reed"}}, Kept{"text", "notes.csv", {"bad", "good"}},
          Kept{"pictures", "pictures", {"cross", "ring"}}}) {
        INFO(name);
        const Model model =
            load_model(folder / (name + ".safetensors"), {.device = device(), .precision = Precision::Fp32});
        CHECK(model.classes == classes);
        CHECK(model.training.has_value());
        const Tensor scores = predict(model.network, load_dataset(folder / data, model, {.targets = Targets::Ignored}));
        CHECK(relative_error(scores, read_npy(folder / (name + ".npy"))) <= tolerance(Precision::Fp32));
    }
}

TEST_CASE("The published schema is the current one") {
    INFO("Renew it: lamina schema > docs/description.schema.json");
    std::ifstream file("docs/description.schema.json");
    CHECK((std::string(std::istreambuf_iterator<char>(file), {}) == description_schema()));
}

TEST_CASE("A description may name its schema") {
    const TemporaryFolder folder;
    const Path path = folder.write("net.json", R"({"$schema": "description.schema.json", "inputs": {"x": [3]},
                                                   "layers": [{"type": "dense", "units": 2}]})");
    CHECK(load_model(path).network.parameter_count() == 8);
}

TEST_CASE("Floats of one byte are widened exactly") {
    // The least value above 0, -1.5, the largest, and NaN.
    const auto check = [](const std::string& type, const char* bytes, const std::vector<float>& finite) {
        INFO(type);
        const TemporaryFolder folder;
        const std::string header = R"({"w":{"dtype":")" + type + R"(","shape":[4],"data_offsets":[0,4]}})";
        const std::string file = static_cast<char>(header.size()) + std::string(7, '\0') + header + bytes;
        const std::vector values = read_safetensors(folder.write("w", file)).tensors.at(0).tensor.to_vector<float>();
        CHECK(std::vector(values.begin(), values.end() - 1) == finite);
        CHECK(std::isnan(values.back()));
    };
    check("F8_E4M3", "\x01\xBC\x7E\x7F", {0x1p-9, -1.5, 448});
    check("F8_E5M2", "\x01\xBE\x7B\x7D", {0x1p-16, -1.5, 57344});
    check("F8_E4M3FNUZ", "\x01\xC4\x7F\x80", {0x1p-10, -1.5, 240});
    check("F8_E5M2FNUZ", "\x01\xC2\x7F\x80", {0x1p-17, -1.5, 57344});
}

TEST_CASE("A state dict may hold a tied parameter under either name or both") {
    Network network({5},
                    {Embedding{.vocabulary = 7, .features = 2}, tied(Dense{.units = 7, .bias = false}, "embedding_0")});
    const Tensor weight = Tensor::random({7, 2}, 1);
    for (const NamedTensors& given :
         {NamedTensors{{"dense_1.weight", weight}}, {{"dense_1.weight", weight}, {"embedding_0.weight", weight}}}) {
        network.initialize(0);
        network.set_weights(given);
        CHECK(relative_error(named(network.get_weights(), "embedding_0.weight"), weight) == 0);
    }
    CHECK_THROWS_WITH(
        network.set_weights({{"embedding_0.weight", weight}, {"dense_1.weight", Tensor::random({7, 2}, 2)}}),
        mentions("'dense_1.weight' is tied to 'embedding_0.weight', but has other values"));
}

TEST_CASE("Each missing tensor is named however many there are") {
    Network network({2}, std::vector<LayerDefinition>(40, Dense{.units = 2}));
    for (const NamedTensor& weight : network.get_weights())
        CHECK_THROWS_WITH(network.set_weights({}), mentions("'" + weight.name + "' is missing"));
}

}  // namespace lamina::test
