#include <lamina/framework/training/inference.h>
#include <lamina/operators/layers/layers.h>
#include <lamina/operators/losses/losses.h>
#include <lamina/operators/optimizers/optimizers.h>
#include <lamina/serialization/data_file.h>
#include <lamina/serialization/labels_file.h>
#include <lamina/serialization/model.h>
#include <lamina/serialization/npy.h>
#include <lamina/serialization/predictions.h>
#include <lamina/serialization/safetensors.h>

#include "raw_files.h"
#include "support/catch.h"
#include "support/device.h"
#include "support/temporary_folder.h"

#include <nlohmann/json.hpp>

#include <locale>

namespace lamina::test {
namespace {

using Numbers = std::vector<double>;

constexpr const char* classifier = R"({
  "inputs": {"image": [2, 2, 1]},
  "layers": [{"type": "flatten"}, {"type": "batch_norm", "name": "norm"}, {"type": "dense", "name": "fc", "units": 3}],
  "classes": ["cat", "dog", "emu"],
  "training": {"loss": "cross_entropy", "optimizer": {"type": "sgd", "learning_rate": 0.5}, "epochs": 2}
})";

Model describe(const std::string& text) {
    const TemporaryFolder folder;
    return load_model(folder.write("net.json", text), execution());
}

/// A network that passes on its input, with more keys for its description.
Model identity(const std::string& shape, const std::string& more = {}, const std::string& function = "identity") {
    return describe(R"({"inputs": {"x": )" + shape + R"(}, "layers": [{"type": "activation", "function": ")" +
                    function + "\"}]" + more + '}');
}

std::string all_weights(const Network& network) {
    std::string bytes;
    for (const auto& [name, tensor] : network.get_weights()) bytes += name + bytes_of(tensor);
    return bytes;
}

Tensor pixels(DataType type = DataType::U8) { return Tensor::random({3, 2, 2}, 1, 0, 256, type); }
Tensor labels() { return Tensor::from<std::int64_t>({3}, {2, 0, 1}); }

std::string csv_of(const Model& model, const Shape& shape, const std::vector<float>& outputs) {
    const TemporaryFolder folder;
    write_predictions(folder / "out.csv", model, Tensor::from(shape, outputs));
    return folder.read("out.csv");
}

/// Makes the whole process write 0,5 for a half, until the end of the scope.
class DecimalComma {
public:
    DecimalComma() : previous_(std::locale::global(german())) {}
    ~DecimalComma() { std::locale::global(previous_); }
    DecimalComma(const DecimalComma&) = delete;
    DecimalComma& operator=(const DecimalComma&) = delete;

private:
    struct Comma : std::numpunct<char> {
    protected:
        [[nodiscard]] char do_decimal_point() const override { return ','; }
    };

    static std::locale german() {
        try {
            return std::locale("de_DE.UTF-8");
        } catch (const std::runtime_error&) {
            WARN("The locale de_DE.UTF-8 is not installed, so only the C++ streams use a comma");
            return {std::locale::classic(), new Comma};
        }
    }

    std::locale previous_;
};

}  // namespace

TEST_CASE("Binary outputs get a choice and a probability each") {
    Model model{.network = Network({2}, {Dense{.units = 2}}, {.device = Device::Cpu}),
                .training = TrainingOptions{.loss = BinaryCrossEntropy{}, .optimizer = Sgd{}}};
    CHECK(csv_of(model, {1, 2}, {0, 100}) == "prediction_0,prediction_1,probability_0,probability_1\n0,1,0.5,1\n");
    model.classes = {"red", "round"};
    CHECK_THAT(csv_of(model, {1, 2}, {0, 100}), mentions("prediction_round,probability_red"));
}

TEST_CASE("A model is loaded, trained, saved and loaded again unchanged", "[device]") {
    const TemporaryFolder folder;
    write_npy(folder / "x.npy", pixels());
    write_npy(folder / "y.npy", labels());

    Model model = describe(classifier);
    CHECK_FALSE(model.has_weights);
    const Dataset data = load_dataset(folder / "x.npy", model);
    Trainer(model.network, model.training.value()).fit(data);
    save_model(folder / "any name", model);

    const Model loaded = load_model(folder / "any name", execution());
    CHECK(loaded.has_weights);
    CHECK(loaded.classes == model.classes);
    CHECK(loaded.network.to_JSON().dump() == model.network.to_JSON().dump());
    CHECK(loaded.training.value().to_JSON().dump() == model.training.value().to_JSON().dump());
    CHECK(all_weights(loaded.network) == all_weights(model.network));
    CHECK(bytes_of(predict(loaded.network, load_dataset(folder / "x.npy", loaded))) ==
          bytes_of(predict(model.network, data)));

    save_model(folder / "bare.safetensors", model.network);
    const Model bare = load_model(folder / "bare.safetensors", execution());
    CHECK_FALSE(bare.training.has_value());
    CHECK(all_weights(bare.network) == all_weights(model.network));
}

TEST_CASE("A model file of the first format opens") {
    Safetensors file{
        .tensors = {{"fc.weight", Tensor::from<float>({2, 1}, {1, -2})}},
        .metadata = {
            {"lamina.version", "1"},
            {"lamina.description",
             R"({"version":1,"inputs":{"x":[1]},"layers":[{"type":"dense","name":"fc","units":2,"bias":false}]})"},
            {"lamina.preprocessing", R"({"inputs":{"x":{"byte_scale":0.5}}})"},
            {"lamina.classes", R"(["no","yes"])"},
            {"author", "Another tool's keys are ignored."}}};
    const TemporaryFolder folder;
    write_safetensors(folder / "m.safetensors", file);
    write_npy(folder / "x.npy", Tensor::from<std::uint8_t>({1, 1}, {6}));
    const Model model = load_model(folder / "m.safetensors", execution());
    CHECK(model.classes == std::vector<std::string>{"no", "yes"});
    CHECK(predict(model.network, load_dataset(folder / "x.npy", model)).to_vector<double>() == Numbers{3, -6});

    const auto [key, value, cause] = GENERATE(table<std::string, std::string, std::string>({
        {"lamina.version", "2", "upgrade Lamina"},
        {"lamina.version", "-1", "not a version"},
        {"lamina.description", "{", "lamina.description: line 1"},
        {"lamina.preprocessing", R"({"inputs":{"x":{"mean":1}}})", "mean"},
        {"lamina.classes", R"(["one"])", "2 classes"},
    }));
    file.metadata[key] = value;
    write_safetensors(folder / "m.safetensors", file);
    CHECK_THROWS_WITH(load_model(folder / "m.safetensors", execution()),
                      mentions("m.safetensors: ") && mentions(cause));
}

TEST_CASE("A faulty description is refused with its file and place") {
    const std::string start = R"({"inputs": {"x": [2]}, "layers": [{"type": "dense", "units": 2)";
    const std::vector<std::pair<std::string, std::string>> faults{
        {"", "line 1"},
        {start + "}],\n\n}", "line 3"},
        {start + "}],\n\"version\": 1e999}", "line 2"},
        {start + R"(, "units": 3}]})", "layers[0].units: duplicate key"},
        {start + R"(, "bais": true}]})", "'bias'"},
        {R"({"inputs": {"x": [2]}, "layer": []})", "'layers'"},
        {start + R"(}], "trainng": {}})", "'training'"},
        {start + R"(}], "training": {"loss": "mse", "epoch": 1}})", "'epochs'"},
        {start + R"(}], "classes": [0, 1]})", "classes: expected a list of names"},
        {start + R"(}], "classes": ["a"]})", "2 classes"},
        {start + R"(}], "classes": ["a", "a"]})", "'a' appears twice"},
        {start + "}]}" + '\0' + "more", "UTF-8"},
        {std::string(1'000'000, '['), "nested more than 32"},
        {start + "}]}" + std::string(size_t{16} << 20U, ' '), "16 MiB"},
    };
    for (const auto& [text, cause] : faults)
        CHECK_THROWS_WITH(describe(text), mentions("net.json: ") && mentions(cause));
    CHECK(describe("\xEF\xBB\xBF" + start + "}]}\r\n").network.parameter_count() == 6);
}

TEST_CASE("The training seed draws a description's weights") {
    const std::string start = R"({"inputs": {"x": [2]}, "layers": [{"type": "dense", "units": 2}])";
    Model unseeded = describe(start + '}');
    unseeded.network.initialize(7);
    CHECK(all_weights(describe(start + R"(, "training": {"loss": "mse", "seed": 7}})").network) ==
          all_weights(unseeded.network));
}

TEST_CASE("Weights come from a state dict or a trained model") {
    const TemporaryFolder folder;
    Model source = describe(classifier);
    source.network.initialize(5);
    source.preprocessing = Preprocessing{{{.byte_scale = 1}}};
    Model model = describe(classifier);
    Safetensors state{.tensors = source.network.get_weights()};

    SECTION("PyTorch's batch counter is ignored") {
        state.tensors.push_back({"norm.num_batches_tracked", Tensor::zeros({}, DataType::I64)});
        write_safetensors(folder / "w.safetensors", state);
        load_weights(folder / "w.safetensors", model);
        CHECK(all_weights(model.network) == all_weights(source.network));
        CHECK(model.has_weights);
        CHECK_FALSE(model.preprocessing.has_value());
        CHECK_THROWS_WITH(load_model(folder / "w.safetensors", execution()), mentions("no network"));
    }
    SECTION("A trained model brings its preprocessing") {
        save_model(folder / "w.safetensors", source);
        load_weights(folder / "w.safetensors", model);
        CHECK(model.preprocessing.value().inputs.at(0).byte_scale == 1);
    }
    SECTION("A missing tensor is named") {
        std::erase_if(state.tensors, [](const NamedTensor& named) { return named.name == "fc.bias"; });
        write_safetensors(folder / "w.safetensors", state);
        CHECK_THROWS_WITH(load_weights(folder / "w.safetensors", model),
                          mentions("w.safetensors: ") && mentions("fc.bias"));
        CHECK_FALSE(model.has_weights);
    }
}

TEST_CASE("Labels are found beside their samples") {
    const auto [samples, expected] = GENERATE(table<std::string, std::string>({
        {"train-images-idx3-ubyte.gz", "train-labels-idx1-ubyte.gz"},
        {"train-images-idx3-ubyte", "train-labels.idx1-ubyte.gz"},
        {"t10k-images.idx3-ubyte.gz", "t10k-labels-idx1-ubyte"},
        {"test_images.npy", "test_labels.npy"},
        {"x.npy", "y.npy"},
        {"X_train.npy", "y_train.npy"},
        {"six_x_max.npy", "six_y_max.npy"},
    }));
    const TemporaryFolder folder;
    CHECK(find_labels(folder.write(samples, "")).empty());
    folder.write(expected, "");
    CHECK(find_labels(folder / samples) == folder / expected);
    CHECK(find_labels(folder.write("features.npy", "")).empty());
}

TEST_CASE("Every data format gives the same samples") {
    const TemporaryFolder folder;
    write_gzip(folder / "images-idx3-ubyte.gz", raw_idx(0x08, {3, 2, 2}, bytes_of(pixels())));
    folder.write("labels-idx1-ubyte", raw_idx(0x08, {3}, {2, 0, 1}));
    write_npy(folder / "x.npy", pixels().reshaped({3, 4}));
    write_npy(folder / "y.npy", labels().reshaped({3, 1}));
    write_zip(folder / "short.npz", {{"x.npy", folder.read("x.npy")}, {"y.npy", folder.read("y.npy")}});
    write_zip(folder / "NAMED.NPZ", {{"image.npy", folder.read("x.npy")}, {"target.npy", folder.read("y.npy")}});
    write_safetensors(folder / "data.safetensors", {.tensors = {{"target", labels()}, {"image", pixels()}}});

    const Model model = describe(classifier);
    for (const std::string name : {"images-idx3-ubyte.gz", "x.npy", "short.npz", "NAMED.NPZ", "data.safetensors"}) {
        INFO(name);
        const Dataset data = load_dataset(folder / name, model);
        CHECK(data.size() == 3);
        CHECK(bytes_of(data.inputs.at(0).values) == bytes_of(pixels()));
        CHECK(data.inputs.at(0).scale == (name == "data.safetensors" ? 1 : 1.0 / 255));
        CHECK(data.targets.to_vector<double>() == Numbers{2, 0, 1});
        CHECK(load_dataset(folder / name, model, {.targets = Targets::Ignored}).targets.empty());
    }
}

TEST_CASE("Several inputs are matched by name") {
    const Model model =
        describe(R"({"inputs": {"x": [1], "y": [1]}, "layers": [{"type": "concat", "from": ["x", "y"]}]})");
    const TemporaryFolder folder;
    write_zip(folder / "data.npz",
              {{"y.npy", raw_npy("'|i1'", "(1,)", "\2")}, {"x.npy", raw_npy("'|i1'", "(1,)", "\1")}});
    const Dataset data = load_dataset(folder / "data.npz", model);
    CHECK(predict(model.network, data).to_vector<double>() == Numbers{1, 2});
    CHECK(data.targets.empty());
    CHECK_THROWS_WITH(load_dataset(folder / "x.npy", model), mentions("2 inputs"));
}

TEST_CASE("Unsuitable data are refused with the name of the file at fault") {
    const Model model = describe(classifier);
    const TemporaryFolder folder;
    const auto load = [&](const char* name) {
        return load_dataset(folder / name, model, {.targets = Targets::Required});
    };

    write_npy(folder / "x.npy", pixels());
    CHECK(load_dataset(folder / "x.npy", model).targets.empty());
    CHECK_THROWS_WITH(load("x.npy"), mentions("found no labels") && mentions("y.npy"));
    write_npy(folder / "y.npy", Tensor::from<int>({3}, {0, 3, 1}));
    CHECK_THROWS_WITH(load("x.npy"), mentions("y.npy: "));
    write_npy(folder / "y.npy", Tensor::from<int>({2}, {0, 1}));
    CHECK_THROWS_WITH(load("x.npy"), mentions("y.npy: "));
    write_npy(folder / "other.npy", labels());
    CHECK(load_dataset(folder / "x.npy", model, {.labels = folder / "other.npy"}).targets.size() == 3);

    write_safetensors(folder / "data.safetensors", {.tensors = {{"img", pixels()}}});
    CHECK_THROWS_WITH(load("data.safetensors"), mentions("named 'image'") && mentions("holds img"));
    write_safetensors(folder / "data.safetensors", {.tensors = {{"image", pixels()}}});
    CHECK_THROWS_WITH(load("data.safetensors"), mentions("'target'"));
    CHECK_THROWS_WITH(load(""), mentions("folder"));

    write_npy(folder / "channels_first.npy", Tensor::zeros({5, 3, 2, 2}));
    CHECK_THROWS_WITH(load_dataset(folder / "channels_first.npy", identity("[2, 2, 3]")),
                      mentions("channels_first.npy: "));
}

TEST_CASE("Bytes mean in prediction what they meant in training") {
    const TemporaryFolder folder;
    write_npy(folder / "bytes.npy", pixels());
    write_npy(folder / "integers.npy", pixels(DataType::I64));
    write_npy(folder / "whole.npy", Tensor::copy_of(pixels(), DataType::F32));
    write_npy(folder / "fractions.npy", Tensor::random({3, 2, 2}, 1));
    write_safetensors(folder / "bytes.safetensors", {.tensors = {{"image", pixels()}}});
    const auto [training, byte_scale] = GENERATE(table<std::string, double>({
        {"bytes.npy", 1.0 / 255},
        {"fractions.npy", 1.0 / 255},
        {"integers.npy", 1},
        {"whole.npy", 1},
        {"bytes.safetensors", 1},
    }));
    int warnings = 0;
    const DataOptions counting{.warn = [&](const std::string& /*message*/) { ++warnings; }};

    Model model = describe(classifier);
    load_dataset(folder / training, model, counting);
    save_model(folder / "m.safetensors", model);
    CHECK(warnings == 0);

    Model loaded = load_model(folder / "m.safetensors", execution());
    CHECK(load_dataset(folder / "whole.npy", loaded).inputs.at(0).scale == 1);
    CHECK(load_dataset(folder / "bytes.npy", loaded).inputs.at(0).scale == byte_scale);
    CHECK(load_dataset(folder / "bytes.safetensors", loaded, counting).inputs.at(0).scale == 1);
    CHECK(warnings == (byte_scale == 1 ? 0 : 1));
}

TEST_CASE("Predictions of classes come with probabilities") {
    const std::string training = R"(, "training": {"loss": "cross_entropy"})";
    CHECK(csv_of(identity("[2]", training), {3, 2}, {7, 7, -1000, 1000, std::nanf(""), 1}) ==
          "prediction,probability_0,probability_1\n0,0.5,0.5\n1,0,1\n,nan,nan\n");
    CHECK(csv_of(identity("[2]", R"(, "classes": ["no", "yes"])", "softmax"), {1, 2}, {0.25, 0.75}) ==
          "prediction,probability_no,probability_yes\nyes,0.25,0.75\n");
    CHECK(
        csv_of(identity("[2, 2]", training), {1, 2, 2}, {0, 0, 0, 1000}) ==
        "prediction_0,prediction_1,probability_0_0,probability_0_1,probability_1_0,probability_1_1\n0,1,0.5,0.5,0,1\n");
}

TEST_CASE("Predictions of values get a column each") {
    CHECK(csv_of(identity("[1]"), {2, 1}, {0.1F, -2}) == "prediction\n0.1\n-2\n");
    CHECK(csv_of(identity("[2]", R"(, "training": {"loss": "mse"})"), {1, 2}, {1, 2}) ==
          "prediction_0,prediction_1\n1,2\n");
}

TEST_CASE("Class names stay text in a spreadsheet") {
    const auto [name, cell] = GENERATE(table<std::string, std::string>({
        {"=1+1", "'=1+1"},
        {" @SUM(A1)", "' @SUM(A1)"},
        {"-2+3", "'-2+3"},
        {"-1", "-1"},
        {"a, \"b\"\nc", "\"a, \"\"b\"\"\nc\""},
        {"a;=b", "\"a;'=b\""},
        {"\t=b", "\"'\t'=b\""},
    }));
    Model model = identity("[1]");
    model.classes = {name};
    CHECK(csv_of(model, {1, 1}, {0}).ends_with('\n' + cell + ",1\n"));
}

TEST_CASE("Fractions survive a decimal-comma locale") {
    const DecimalComma locale;
    const TemporaryFolder folder;
    Model model = describe(classifier);
    model.preprocessing = Preprocessing{{{.byte_scale = 0.25}}};
    save_model(folder / "m.safetensors", model);
    CHECK_THAT(read_safetensors(folder / "m.safetensors").metadata["lamina.description"],
               mentions(R"("learning_rate":0.5)"));

    const Model loaded = load_model(folder / "m.safetensors", execution());
    CHECK(loaded.training.value().optimizer.to_JSON()["learning_rate"].get<double>() == 0.5);
    CHECK(loaded.preprocessing.value().inputs.at(0).byte_scale == 0.25);
    CHECK(csv_of(identity("[1]"), {1, 1}, {1234.5}) == "prediction\n1234.5\n");

    const auto table = open_data(folder.write("t.csv", "x,y\n0.5,1\n"), {}, {.table = {.target = "y"}});
    const Json fitted = fit_model({}, *table).preprocessing.value().table.value().to_JSON();
    CHECK_THAT(fitted.dump(), mentions(R"("name":"x","mean":0.5)"));
}

}  // namespace lamina::test
