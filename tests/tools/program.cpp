// The `lamina` program, run as users run it.

#include <lamina/framework/training/inference.h>
#include <lamina/serialization/data_file.h>

#include "project.h"

#include <fcntl.h>
#include <sys/ioctl.h>

#include <set>

namespace lamina::test {

TEST_CASE("One process trains, and others evaluate and predict", "[device]") {
    const Project project;
    const Outcome training = project.run("train net.json --data x.npy --out m.safetensors --epochs 8");
    CHECK_THAT(training.out, mentions("Saved m.safetensors"));
    CHECK_THAT(training.err, mentions(fmt::format("Using {}", to_string(device()))) && mentions("fp32, 1 thread"));
    CHECK_THAT(training.err, mentions("\nEpoch 1/8  loss") && mentions("\nEpoch 8/8  loss"));
    CHECK(training.err.find_first_of("\r\x1b") == std::string::npos);

    const Json metrics = Json::parse(project.run("evaluate m.safetensors --data x.npy --json").out);
    CHECK(metrics.at("accuracy").get<double>() == 1);
    CHECK(metrics.at("loss").get<double>() < 0.2);
    CHECK(metrics.at("samples").get<Index>() == samples);
    CHECK_THAT(project.run("evaluate net.json --weights m.safetensors --data x.npy --batch-size 7").out,
               mentions("accuracy 100.00%"));

    std::filesystem::remove(project / "y.npy");
    project.run("predict m.safetensors --data x.npy --out out.npy");
    CHECK(to_string(read_npy(project / "out.npy").shape) == "[90, 3]");
    project.run("predict m.safetensors --data x.npy --out out.csv");
    const std::string table = project.read("out.csv");
    CHECK(table.starts_with("prediction,probability_top,probability_middle,probability_bottom\ntop,0."));
    CHECK(std::ranges::count(table, '\n') == samples + 1);
    CHECK_THAT(project.run("predict m.safetensors --data x.npy --out /dev/stdout").out, mentions("\nmiddle,"));
}

TEST_CASE("A run on the CPU loads none of NVIDIA's libraries") {
    const Outcome outcome = Project().shell("export LD_DEBUG=files; lamina summary net.json --device cpu");
    CHECK(outcome.status == 0);
    CHECK_THAT(outcome.err,
               mentions("libstdc++") && !mentions("libcud") && !mentions("libcublas") && !mentions("libnv"));
}

TEST_CASE("A regression reports r2", "[device]") {
    const Project project;
    project.write("line.json", R"({"inputs": {"x": [1]}, "layers": [{"type": "dense", "units": 1}],
                                   "training": {"loss": "mse", "optimizer": "sgd"}})");
    const Tensor x = Tensor::random({64, 1}, 3);
    write_safetensors(project / "data.safetensors", {.tensors = {{"x", x}, {"target", x.reshaped({64})}}});
    project.run("train line.json --data data.safetensors --out m.safetensors --epochs 20 --learning-rate 0.5");
    const Json metrics = Json::parse(project.run("evaluate m.safetensors --data data.safetensors --json").out);
    CHECK(metrics.at("r2").get<double>() > 0.99);
    CHECK_FALSE(metrics.contains("accuracy"));
}

TEST_CASE("Every layer type predicts the same in a new process", "[device]") {
    const Project project;
    std::vector<std::string> layers{
        R"({"type": "dense", "units": 5, "activation": "gelu"})",
        R"({"type": "conv2d", "filters": 4, "kernel": [2, 3], "padding": 1, "groups": 2, "dilation": [2, 1]})",
        R"({"type": "pool2d", "method": "average", "window": 3, "stride": 2, "padding": 1, "count_padding": false})",
        R"({"type": "global_pool", "method": "max"})",
        R"({"type": "conv_transpose2d", "filters": 2, "kernel": 3, "stride": 2, "output_padding": 1, "groups": 2})",
        R"({"type": "adaptive_pool2d", "method": "max", "size": 3, "nan": "ignore"})",
        R"({"type": "unpool2d", "method": "average", "size": 9})",
        R"({"type": "batch_norm", "momentum": 0.5, "epsilon": 0.01})",
        R"({"type": "activation", "function": "tanh"})",
        R"({"type": "dropout", "rate": 0.25})",
        R"({"type": "leaky_relu", "slope": 0.3})",
        R"({"type": "prelu", "slopes": "channel"})",
        R"({"type": "threshold"})",
        R"({"type": "scaling", "offset": [1, 2, 3, 4], "scale": 2})",
        R"({"type": "unscaling", "scale": 0.5})",
        R"({"type": "bounding", "upper": 0.25})",
        R"({"type": "flatten"})",
        R"({"type": "reshape", "shape": [2, -1]})",
        R"({"type": "slice", "index": -1})",
        R"({"type": "resize", "scale": 1.5, "method": "bilinear"})",
        R"({"type": "shape_to_batch", "tile": 3, "overhang": "drop"})",
        R"({"type": "batch_to_shape", "size": 5, "overhang": "drop"})",
        R"({"type": "group_norm", "groups": 2})",
        R"({"type": "add", "from": ["stem", "stem"]})",
        R"({"type": "multiply", "from": ["stem", "image"]})",
        R"({"type": "minimum", "from": ["stem", "image"]})",
        R"({"type": "maximum", "from": ["stem", "image"]})",
        R"({"type": "transpose", "axes": [2, 0, 1]})",
        R"({"type": "concat", "from": ["stem", "image"]})",
        R"({"type": "scale", "initial": 0.5})",
        R"({"type": "bias"})",
        R"({"type": "constant", "shape": [2, 3]})",
        R"({"type": "log_softmax"})",
        R"({"type": "narrow", "axis": 1, "start": 1, "count": 2, "step": 2})",
        R"({"type": "where", "from": ["stem", "stem", "image"]})",
        R"({"type": "matmul", "from": ["stem", "image"]})",
    };
    for (const auto& [rank, shape] : {std::pair("1d", "[16, 4]"), {"3d", "[2, 2, 4, 4]"}})
        for (const char* layer :
             {R"({"type": "convRANK", "filters": 3, "kernel": 2})",
              R"({"type": "conv_transposeRANK", "filters": 3, "kernel": 2})", R"({"type": "poolRANK"})",
              R"({"type": "adaptive_poolRANK", "size": 3})", R"({"type": "unpoolRANK", "method": "average"})"})
            layers.push_back(replaced(R"({"type": "reshape", "shape": SHAPE}, )", "SHAPE", shape) +
                             replaced(layer, "RANK", rank));
    for (const char* layer :
         {R"({"type": "rnn", "units": 3})", R"({"type": "lstm", "units": 3, "layers": 2, "bidirectional": true})",
          R"({"type": "gru", "units": 3, "return_sequences": true})", R"({"type": "position_embedding"})",
          R"({"type": "sinusoidal_positions", "base": 50})", R"({"type": "layer_norm"})", R"({"type": "rms_norm"})",
          R"({"type": "attention", "heads": 2, "key_heads": 1, "rotary": true})", R"({"type": "swiglu", "units": 5})"})
        layers.push_back(std::string(R"({"type": "reshape", "shape": [16, 4]}, )") + layer);

    // The image's bytes serve as token ids.
    const std::string stem = R"({"type": "conv2d", "name": "stem", "filters": 4, "kernel": 1}, )";
    for (std::string& layer : layers) layer.insert(0, stem);
    layers.emplace_back(R"({"type": "embedding", "vocabulary": 256, "features": 2})");

    Execution one_thread = execution();  // As the program is run, since threads change the order of sums.
    one_thread.threads = 1;
    std::set<std::string> covered;
    for (const std::string& layer : layers) {
        INFO(layer);
        covered.insert(Json::parse("[" + layer + "]").back().at("type").get<std::string>());
        const std::string description = R"({"inputs": {"image": [4, 4, 1]}, "layers": [
            LAYER, {"type": "flatten"}, {"type": "dense", "units": 3}],
            "training": {"loss": "cross_entropy", "epochs": 1, "batch_size": 90}})";
        Model model = load_model(project.write("net.json", replaced(description, "LAYER", layer)), one_thread);
        const Dataset data = load_dataset(project / "x.npy", model);
        Trainer(model.network, model.training.value()).fit(data);
        save_model(project / "m.safetensors", model);

        project.run("predict m.safetensors --data x.npy --out out.npy");
        const std::vector<double> expected = predict(model.network, data).to_vector<double>();
        if (device() == Device::Cpu)
            CHECK(project.values("out.npy") == expected);
        else  // Each process times the GPU libraries' algorithms, and may choose another.
            CHECK_THAT(project.values("out.npy"), Catch::Matchers::Approx(expected).margin(1e-5));
    }
    for (const std::string& type : Definition<Layer>::registered_types()) {
        INFO(type);
        CHECK(covered.contains(type));
    }
}

TEST_CASE("Options override the training block", "[device]") {
    const Project project;
    const Outcome outcome = project.run(
        "train net.json --data x.npy --out m.safetensors --epochs 2 --batch-size 7 "
        "--learning-rate 0.125 --validation-split 0.25 --no-shuffle --seed 3 "
        "--schedule cosine --warmup 0.5 --clip-norm 2 --accumulate 3 --patience 4");
    CHECK_THAT(outcome.out, mentions("validation loss"));
    const Json training = project.training("m.safetensors");
    CHECK(training.at("epochs").get<int>() == 2);
    CHECK(training.at("batch_size").get<int>() == 7);
    CHECK(training.at("optimizer").at("learning_rate").get<double>() == 0.125);
    CHECK(training.at("validation_split").get<double>() == 0.25);
    CHECK_FALSE(training.at("shuffle").get<bool>());
    CHECK(training.at("seed").get<int>() == 3);
    const TrainingOptions options = TrainingOptions::from_JSON(training);
    CHECK(options.schedule == RateSchedule{.type = RateSchedule::Type::Cosine, .warmup_epochs = 0.5});
    CHECK((options.clipping.norm == 2 && options.accumulation == 3 && options.patience == 4));

    CHECK_THAT(project.run("train net.json --data x.npy --validation-data x.npy --epochs 1 --out m.safetensors").err,
               mentions("validation loss"));
}

TEST_CASE("The seed fixes a run and draws the weights of a description only") {
    const Project project;
    project.run("train net.json --data x.npy --epochs 1 --seed 1 --out a.safetensors");
    project.run("train net.json --data x.npy --epochs 1 --seed 1 --out b.safetensors");
    CHECK((project.read("a.safetensors") == project.read("b.safetensors")));

    const auto outputs_after_standing_still = [&](const std::string& model) {
        project.run("train " + model + " --data x.npy --epochs 1 --learning-rate 0 --out b.safetensors");
        project.run("predict b.safetensors --data x.npy --out out.npy");
        return project.values("out.npy");
    };
    const std::vector<double> trained = outputs_after_standing_still("b.safetensors");
    CHECK(outputs_after_standing_still("a.safetensors --seed 2") == trained);
    CHECK(outputs_after_standing_still("net.json --weights a.safetensors --seed 2") == trained);
    CHECK(outputs_after_standing_still("net.json --seed 2") != outputs_after_standing_still("net.json --seed 3"));
}

TEST_CASE("Visualize draws filters and feature maps", "[device]") {
    const Project project;
    project.run("train net.json --data x.npy --out m.safetensors --epochs 1");
    const std::string visualize = "visualize m.safetensors ";

    project.run(visualize + "--out filters.png");
    project.run(visualize + "--data x.npy --sample 4 --layer conv2d_0 --out maps.png");
    project.run(visualize + "--data x.npy --sample 4 --out all");
    CHECK(project.read("filters.png").starts_with("\x89PNG"));
    CHECK((project.read("all/000-conv2d_0-filters.png") == project.read("filters.png")));
    CHECK((project.read("all/000-conv2d_0-maps.png") == project.read("maps.png")));
    project.run(visualize + "--data x.npy --sample 5 --out other.png");
    CHECK((project.read("other.png") != project.read("maps.png")));
    project.run(visualize + "--style grey --zoom 2 --out filters.jpg");
    CHECK(project.read("filters.jpg").starts_with("\xFF\xD8"));

    project.check_refused("visualize net.json --out a.png", {"no weights"});
    project.check_refused(visualize + "--out a.gif", {"a.gif", ".png"});
    project.check_refused(visualize + "--layer head --out a", {"head", "conv2d_0"});
    project.check_refused(visualize + "--sample 1 --out a.png", {"--data"});
    project.check_refused(visualize + "--data x.npy --sample 90 --out a", {"90 samples"});
}

TEST_CASE("A model with several losses trains and evaluates and predicts", "[device]") {
    const Project project;
    project.write("heads.json", R"({
      "inputs": {"x": [2]},
      "layers": [{"type": "dense", "name": "trunk", "units": 8, "frozen": true},
                 {"type": "dense", "name": "positive", "units": 1},
                 {"type": "dense", "name": "copy", "from": "trunk", "units": 2}],
      "outputs": ["positive", "copy"],
      "classes": ["no", "yes"],
      "training": {"loss": {"positive": "binary_cross_entropy", "copy": {"type": "huber", "weight": 2}},
                   "optimizer": {"type": "adam", "learning_rate": 0.05}, "epochs": 40, "regularization": {"l2": 1e-5}}
    })");
    const Tensor x = Tensor::random({samples, 2}, 1);
    std::vector<float> positive(samples);
    for (Index i = 0; i < samples; ++i) positive[i] = x.values<float>()[2 * i] > 0 ? 1 : 0;
    NamedTensors arrays{{"x", x}, {"positive", Tensor::from({samples}, positive)}};
    write_safetensors(project / "partial.safetensors", {arrays});
    arrays.push_back({"copy", x});
    write_safetensors(project / "data.safetensors", {arrays});

    CHECK_THAT(project.shell("lamina train heads.json --data partial.safetensors --out m.safetensors").err,
               mentions("'copy'"));
    CHECK_THAT(project.run("train heads.json --data data.safetensors --out m.safetensors").out,
               mentions("(copy: loss") && mentions("l2 "));
    const Json metrics = Json::parse(project.run("evaluate m.safetensors --data data.safetensors --json").out);
    CHECK(metrics.at("outputs").at("positive").at("accuracy").get<double>() > 0.95);
    CHECK(metrics.at("outputs").at("copy").at("r2").get<double>() > 0.95);
    CHECK_THAT(project.run("summary m.safetensors").out, mentions("dense, frozen"));

    project.run("predict m.safetensors --data partial.safetensors --out all.safetensors");
    CHECK(read_safetensors(project / "all.safetensors").tensors.size() == 2);
    project.run("predict m.safetensors --data partial.safetensors --out first.csv");
    CHECK_THAT(project.read("first.csv"), mentions("prediction,probability\n") && mentions("\nyes,0."));
}

TEST_CASE("Summary and bench describe the step", "[device]") {
    const Project project;
    CHECK_THAT(project.run("summary net.json").out,
               mentions("[2, 2, 8]") && mentions("179 parameters") && mentions("Training in batches of 16"));

    for (const std::string task : {"train", "infer"}) {
        const Json result =
            Json::parse(project.run("bench net.json --json --profile --batch-size 4 --task " + task).out);
        CHECK(result.at("task").get<std::string>() == task);
        CHECK(result.at("samples_per_second").get<double>() == Approx(4000 / result.at("step_ms").get<double>()));
        CHECK(result.at("memory_bytes").get<Index>() > 0);
        CHECK(result.at("steps").size() >= result.at("kernels").size());
    }
}

TEST_CASE("A network without parameters or a loss predicts from its description", "[device]") {
    const Project project;
    project.write("pool.json",
                  R"({"inputs": {"image": [4, 4, 1]}, "layers": [{"type": "global_pool", "method": "max"}]})");
    project.run("predict pool.json --data x.npy --out out.npy");
    CHECK(project.values("out.npy").at(0) == Approx(250.0 / 255));
    CHECK_THAT(project.run("summary pool.json").out, mentions("Inference"));
    project.check_refused("train pool.json --data x.npy --out m.safetensors", {"pool.json", "loss"});
}

TEST_CASE("Likely mistakes get a warning", "[device]") {
    const Project project;
    project.write("soft.json", replaced(classifier, R"("units": 3)", R"("units": 3, "activation": "softmax")"));
    CHECK_THAT(project.run("train soft.json --data x.npy --epochs 1 --out m.safetensors").err,
               mentions("expects logits"));
    write_safetensors(project / "bytes.safetensors", {.tensors = {{"image", read_npy(project / "x.npy")}}});
    CHECK_THAT(project.run("predict m.safetensors --data bytes.safetensors --out out.csv").err, mentions("unscaled"));
}

TEST_CASE("Training fails at once, with one message", "[device]") {
    const Project project;
    project.write("typo.json", replaced(classifier, "units", "unit"));
    project.write("large.json", replaced(classifier, R"("kernel": 3)", R"("kernel": 5)"));
    write_npy(project / "wide.npy", Tensor::zeros({samples, 4, 5}));
    write_npy(project / "high.npy", Tensor::from<int>({samples}, std::vector(samples, 3)));
    std::filesystem::create_symlink("net.json", project / "link");

    const std::string out = " --out m.safetensors";
    project.check_refused("train absent.json --data x.npy" + out, {"absent.json", "cannot open"});
    project.check_refused("train typo.json --data x.npy" + out, {"typo.json", "layers[2]", "'units'"});
    project.check_refused("train large.json --data x.npy" + out, {"large.json", "conv2d_0"});
    project.check_refused("train net.json --data wide.npy --labels y.npy" + out, {"wide.npy", "image", "4, 5]"});
    project.check_refused("train net.json --data x.npy --labels high.npy" + out, {"high.npy", "3"});
    project.check_refused("train net.json --data x.npy --validation-data wide.npy" + out, {"wide.npy"});
    for (const char* epochs : {"-1", "1.5", "''", "99999999999999999999"})
        project.check_refused("train net.json --data x.npy" + out + " --epochs " + epochs, {"--epochs"});
    project.check_refused("train net.json --data x.npy --validation-split 1" + out, {"--validation-split"});
    project.check_refused("train net.json --data x.npy --learning-rate 0,5" + out, {"--learning-rate"});
    project.check_refused("train net.json --dta x.npy" + out, {"--dta", "lamina train --help"});
    project.check_refused("train net.json --data x.npy --out absent/m.safetensors", {"absent/m.safetensors"});
    project.check_refused("train net.json --data x.npy --out .", {"folder"});
    project.check_refused("train net.json --data x.npy --out m.onnx", {"m.onnx", ".safetensors"});
    for (const std::string input : {"net.json", "link", "./x.npy", "y.npy"})
        project.check_refused("train net.json --data x.npy --out " + input, {input, "overwrite"});
}

TEST_CASE("Prediction and evaluation fail at once, with one message", "[device]") {
    const Project project;
    save_model(project / "m.safetensors", load_model(project / "net.json", execution()));
    const std::string whole = project.read("m.safetensors");
    project.write("cut.safetensors", whole.substr(0, whole.size() - 1));

    project.check_refused("predict net.json --data x.npy --out out.csv", {"net.json", "--weights"});
    project.check_refused("evaluate net.json --data x.npy", {"net.json", "--weights"});
    project.check_refused("evaluate cut.safetensors --data x.npy", {"cut.safetensors", "truncated"});
    project.check_refused("predict m.safetensors --data x.npy --out out.txt", {"out.txt", ".csv"});
    project.check_refused("predict m.safetensors --data x.npy --out x.npy", {"x.npy", "overwrite"});
}

TEST_CASE("Running out of memory is reported") {
    // Each layer keeps 7 GiB for the backward pass, and no machine has room for them all.
    std::string layers = R"({"type": "conv2d", "filters": 1, "kernel": 1, "padding": 2300},)";
    for (int layer = 0; layer < 1000; ++layer) layers += R"({"type": "dense", "units": 1},)";
    const Project project;
    project.write("huge.json", R"({"inputs": {"image": [4, 4, 1]}, "layers": [)" + layers + R"({"type": "global_pool"},
        {"type": "dense", "units": 3}], "training": {"loss": "cross_entropy", "batch_size": 90}})");
    const Outcome outcome = project.shell(Project::on_device("train huge.json --data x.npy --out m.safetensors"));
    CHECK(outcome.status == 1);
    CHECK_THAT(outcome.err, mentions("Error: batches of 90: out of memory") && mentions("MiB more are needed"));
}

TEST_CASE("A terminal gets a progress bar that fits it") {
    const int terminal = ::posix_openpt(O_RDWR | O_NOCTTY);
    REQUIRE((terminal >= 0 && ::grantpt(terminal) == 0 && ::unlockpt(terminal) == 0));
    const winsize size{.ws_row = 24, .ws_col = GENERATE(as<std::uint16_t>{}, 40, 120), .ws_xpixel = 0, .ws_ypixel = 0};
    REQUIRE(::ioctl(terminal, TIOCSWINSZ, &size) == 0);
    Project().run(fmt::format("train net.json --data x.npy --epochs 1 --out m.safetensors 2>{}", ::ptsname(terminal)));

    std::string shown;
    for (char letter = 0; ::read(terminal, &letter, 1) == 1;) shown.push_back(letter);
    CHECK(::close(terminal) == 0);
    const std::string from_bar = shown.substr(shown.find("\rEpoch 1/1") + 1);
    const std::string bar = from_bar.substr(0, from_bar.find("\x1b[K"));
    CHECK(bar.size() < size.ws_col);
    CHECK_THAT(bar, mentions("loss"));
    if (size.ws_col > 80) CHECK_THAT(bar, mentions("[==") && mentions("samples/s") && mentions("left"));
    CHECK_THAT(shown, mentions("\r\x1b[KEpoch 1/1  loss"));
}

TEST_CASE("A save that fails leaves the earlier model") {
    const Project project;
    const std::string train = "train net.json --data x.npy --epochs 1 --out m.safetensors";
    project.run(train + " --no-checkpoint");
    const std::string first = project.read("m.safetensors");
    const std::vector<std::string> names = project.names();

    const Outcome outcome = project.shell("ulimit -f 1; " + Project::on_device(train + " --seed 1"));
    CHECK(outcome.status == 1);
    CHECK_THAT(outcome.err, mentions("without this checkpoint") && mentions("Error: m.safetensors: cannot write"));
    CHECK((project.read("m.safetensors") == first));
    CHECK(project.names() == names);
}

TEST_CASE("The program explains itself") {
    const Project project;
    CHECK(project.shell("lamina --version").out.starts_with("lamina "));
    for (const std::string command : {"", "train", "evaluate", "predict", "summary", "bench", "visualize"}) {
        const Outcome help = project.shell("lamina " + command + " --help");
        CHECK(help.status == 0);
        CHECK_THAT(help.out, mentions("Example") && mentions("  lamina " + command));
    }
    CHECK_THAT(project.shell("lamina trian").err, mentions("'trian'"));
    CHECK(project.shell("lamina").status == 2);
}

}  // namespace lamina::test
