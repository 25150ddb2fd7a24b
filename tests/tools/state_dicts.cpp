#include "tools/project.h"

namespace lamina::test {
namespace {

/// A state dict for net.json, with no metadata, as PyTorch would save it.
NamedTensors state_dict(const Project& project) {
    project.run("train net.json --data x.npy --epochs 1 --out m.safetensors");
    return read_safetensors(project / "m.safetensors").tensors;
}

}  // namespace

TEST_CASE("A state dict brings a warning where PyTorch would flatten in another order") {
    const Project project;
    write_safetensors(project / "w.safetensors", {state_dict(project)});
    const auto warnings = [&](const std::string& model) {
        return project.run("predict " + model + " --data x.npy --out out.npy").err;
    };
    CHECK_THAT(warnings("net.json --weights w.safetensors"), mentions("'flatten_1' flattens with the channels last"));
    CHECK_THAT(project.run("train net.json --weights w.safetensors --data x.npy --epochs 1 --out t.safetensors").err,
               mentions("flattens"));
    CHECK_THAT(warnings("net.json --weights m.safetensors"), !mentions("Warning"));

    project.write("turned.json", replaced(classifier, R"({"type": "flatten"})",
                                          R"({"type": "transpose", "axes": [2, 0, 1]}, {"type": "flatten"})"));
    CHECK_THAT(warnings("turned.json --weights w.safetensors"), !mentions("Warning"));
}

TEST_CASE("Tensors that a new head leaves over are named") {
    const Project project;
    NamedTensors weights = state_dict(project);
    weights.push_back({"deeper.weight", Tensor::zeros({2})});
    write_safetensors(project / "w.safetensors", {weights});
    const std::string train = "train net.json --weights w.safetensors --data x.npy --epochs 1 --out t.safetensors";
    project.check_refused(train, {"'deeper.weight' is unexpected"});
    CHECK_THAT(project.run(train + " --new-head").err, mentions("the network has no place for deeper.weight"));
}

TEST_CASE("Weights from elsewhere take a table once they have been trained on one") {
    const Project project;
    project.write("line.json", R"({"inputs": {"x": [1]}, "layers": [{"type": "dense", "name": "line", "units": 1}]})");
    write_safetensors(project / "w.safetensors",
                      {{{"line.weight", Tensor::zeros({1, 1})}, {"line.bias", Tensor::zeros({1})}}});
    project.write("t.csv", "size,price\n1.5,150\n4.5,450\n2.5,250\n3.5,350\n");
    const std::string start = "line.json --weights w.safetensors --data t.csv ";
    project.check_refused("evaluate " + start + "--loss mse", {"t.csv", "which columns", ".npy"});
    project.check_refused("predict " + start + "--out p.csv", {"t.csv", "which columns", ".npy"});

    project.run("train " + start + "--target price --loss mse --learning-rate 0.05 --epochs 200 --out m.safetensors");
    project.write("new.csv", "size\n2\n");
    const std::string answer = project.run("predict m.safetensors --data new.csv --out /dev/stdout").out;
    CHECK(std::stod(answer.substr(answer.find('\n'))) == Approx(200).margin(1));
}

TEST_CASE("Export needs weights and a file of its own") {
    const Project project;
    project.check_refused("export net.json --out net.onnx", {"net.json", "--weights"});
    project.check_refused("export net.json --out net.json", {".onnx"});
    project.check_refused("export net.json --out absent/net.onnx", {"absent"});
}

}  // namespace lamina::test
