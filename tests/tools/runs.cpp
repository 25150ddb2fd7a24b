// Whole runs of the program: interrupted, cross-validated, fine-tuned, logged and reported.

#include "project.h"

#include <chrono>
#include <csignal>
#include <random>
#include <sstream>
#include <thread>

namespace lamina::test {
namespace {

namespace fs = std::filesystem;

// Has every kind of state that a run carries from step to step.
constexpr const char* stateful = R"({
  "inputs": {"image": [4, 4, 1]},
  "layers": [{"type": "conv2d", "filters": 8, "kernel": 3}, {"type": "batch_norm", "activation": "relu"},
             {"type": "flatten"}, {"type": "dropout", "rate": 0.3}, {"type": "dense", "units": 3}],
  "training": {"loss": "cross_entropy", "optimizer": "adam", "batch_size": 5, "accumulation": 2, "clipping": {"norm": 1},
               "schedule": {"type": "step", "step_epochs": 1.5, "step_factor": 0.98, "warmup_epochs": 0.5}}
})";

/// The program, running beside the test.
class Process {
public:
    Process(const Project& project, const std::string& arguments)
        : id_(project.start(replaced(Project::on_device(arguments), "lamina", R"(exec "$LAMINA")") + " >out 2>>err")) {}
    ~Process() { end(SIGKILL); }
    Process(const Process&) = delete;
    Process& operator=(const Process&) = delete;

    /// Or until the process has ended.
    void wait_until(const std::function<bool()>& condition) {
        while (!has_ended_ && !condition()) {
            has_ended_ = ::waitpid(id_, &status_, WNOHANG) != 0;
            std::this_thread::sleep_for(std::chrono::microseconds(50));
        }
    }

    /// Returns whether that signal ended it.
    bool end(int signal) noexcept {
        if (!has_ended_) has_ended_ = ::kill(id_, signal) == 0 && ::waitpid(id_, &status_, 0) == id_;
        return has_ended_ && WIFSIGNALED(status_) && WTERMSIG(status_) == signal;
    }

private:
    pid_t id_;
    int status_ = 0;
    bool has_ended_ = false;
};

/// -1 if there is no checkpoint. Throws if it cannot be read.
Index saved_steps(const Project& project) {
    if (!fs::exists(project / "m.safetensors.checkpoint")) return -1;
    const TemporaryFolder aside;  // A copy from one descriptor, as the file is being replaced.
    const Safetensors file = read_safetensors(aside.write("copy", project.read("m.safetensors.checkpoint")));
    return Json::parse(file.metadata.at("lamina.checkpoint")).at("batches").get<Index>();
}

Index drafts(const Project& project) {
    return std::ranges::count_if(project.names(), [](const std::string& name) { return name.ends_with(".tmp"); });
}

std::vector<Json> events(const Project& project, const char* log, const char* kind) {
    std::vector<Json> found;
    std::istringstream lines(project.read(log));
    for (std::string line; std::getline(lines, line);)
        if (const Json event = Json::parse(line); event.at("event") == kind) found.push_back(event);
    return found;
}

/// The metrics of each epoch.
std::string course(const Project& project, const char* log) {
    std::string text;
    for (const Json& epoch : events(project, log, "epoch"))
        text += epoch.at("training").dump() + epoch.value("validation", Json()).dump() + '\n';
    return text;
}

Tensor weight(const Project& project, const char* model, const std::string& name) {
    const NamedTensors tensors = read_safetensors(project / model).tensors;
    return std::ranges::find(tensors, name, &NamedTensor::name)->tensor;
}

/// The class, under the given names, follows from `x`; the price is 1000 + 50 x.
void write_table(const Project& project, const char* file, const std::vector<std::string>& classes) {
    std::string text = "x,kind,price\n";
    for (size_t row = 0; row < 120; ++row) {
        const size_t x = row * 7 % 120;
        text += fmt::format("{},{},{}\n", x, classes[x * classes.size() / 120], 1000 + 50 * x);
    }
    project.write(file, text);
}

}  // namespace

TEST_CASE("Killed at random moments and during saves, a run resumes to the same bits", "[device]") {
    const Project project;
    project.write("net.json", stateful);
    const std::string train = "train net.json --data x.npy --epochs 150 --validation-split 0.2 --deterministic";
    project.run(train + " --out whole.safetensors --log whole.jsonl");

    const std::string resume = train + " --out m.safetensors --log m.jsonl --resume";
    std::mt19937 random(std::random_device{}());
    const int kills = device() == Device::Cpu ? 30 : 6;
    int kills_in_saves = 0;
    for (int kill = 0; kill < kills || (kills_in_saves == 0 && kill < 10 * kills); ++kill) {
        const Index before = saved_steps(project);
        Process process(project, resume + " --checkpoint-every 0");
        if (kill % 3 > 0) process.wait_until([&] { return saved_steps(project) > before; });
        std::this_thread::sleep_for(std::chrono::microseconds(random() % (kill % 3 == 0 ? 100'000 : 5'000)));
        if (kill % 3 == 2) process.wait_until([&] { return drafts(project) > 0; });
        process.end(SIGKILL);
        kills_in_saves += static_cast<int>(drafts(project) > 0);
        CHECK(saved_steps(project) >= before);
    }
    INFO(project.read("err").substr(0, 2000));
    CHECK(kills_in_saves > 0);
    CHECK_THAT(project.run(resume).err, mentions("Resuming"));
    CHECK((project.read("m.safetensors") == project.read("whole.safetensors")));
    CHECK((course(project, "m.jsonl") == course(project, "whole.jsonl")));
    CHECK(drafts(project) == 0);
}

TEST_CASE("Two epochs and two more in a new process equal four", "[device]") {
    const Project project;
    project.write("net.json", stateful);
    const std::string train = "train net.json --data x.npy --deterministic --epochs ";
    project.run(train + "4 --out whole.safetensors");
    project.run(train + "2 --out m.safetensors");
    const std::string progress = project.run(train + "4 --out m.safetensors --resume").err;
    CHECK_THAT(progress, mentions("Epoch 3/4") && !mentions("Epoch 2/4"));
    CHECK((project.read("m.safetensors") == project.read("whole.safetensors")));
}

TEST_CASE("Ctrl-C saves the run and spares an existing model", "[device]") {
    const Project project;
    const int signal = GENERATE(SIGINT, SIGTERM);
    if (signal == SIGTERM) project.write("m.safetensors", "an earlier model");
    const std::string train = "train net.json --data x.npy --deterministic --out m.safetensors --epochs ";
    Process process(project, train + "100000000 --checkpoint-every 0.001");
    process.wait_until([&] { return saved_steps(project) > 0; });
    const Index before = saved_steps(project);
    REQUIRE(process.end(signal));
    CHECK_THAT(project.read("err"), mentions("--resume"));
    CHECK(saved_steps(project) >= before);
    if (signal == SIGTERM) CHECK(project.read("m.safetensors") == "an earlier model");
    project.run(fmt::format("evaluate m{}.safetensors --data x.npy", signal == SIGTERM ? ".interrupted" : ""));

    const std::string epochs = std::to_string(saved_steps(project) / 6 + 2);
    project.check_refused(train + epochs + " --resume --seed 1", {"m.safetensors.checkpoint", "training.seed"});
    fs::copy(project / "m.safetensors.checkpoint", project / "whole.safetensors.checkpoint");
    CHECK_THAT(project.run(replaced(train, " m.", " whole.") + epochs).err, mentions("checkpoint.previous"));
    project.run(train + epochs + " --resume");
    CHECK((project.read("m.safetensors") == project.read("whole.safetensors")));
}

TEST_CASE("Restarts keep every unfinished run") {
    const Project project;
    project.write("m.safetensors", "an earlier model");
    project.write("m.interrupted.safetensors", "half of a long run");
    project.write("m.safetensors.checkpoint.previous", "its checkpoint");
    project.write("m.safetensors.checkpoint", "that of a short run");
    Process process(project, "train net.json --data x.npy --out m.safetensors --epochs 100000000");
    process.wait_until([&] { return fs::exists(project / "m.safetensors.checkpoint.previous2"); });
    process.wait_until([&] { return saved_steps(project) > 0; });
    REQUIRE(process.end(SIGINT));
    CHECK(project.read("m.interrupted.safetensors") == "half of a long run");
    CHECK(project.read("m.safetensors.checkpoint.previous") == "its checkpoint");
    CHECK(project.read("m.safetensors.checkpoint.previous2") == "that of a short run");
    project.run("evaluate m.interrupted2.safetensors --data x.npy");
}

TEST_CASE("A run outlives the reader of its progress") {
    const Project project;
    const std::string train = Project::on_device("train net.json --data x.npy --epochs 2000 --out m.safetensors");
    CHECK(project.shell(train + " 2>&1 | head -n 2").status == 0);
    CHECK(fs::exists(project / "m.safetensors"));
}

TEST_CASE("Resuming takes no finished run for another") {
    const Project project;
    const std::string train = "train net.json --data x.npy --out m.safetensors --resume --epochs ";
    CHECK_THAT(project.run(train + "3").err, mentions("starts anew"));
    CHECK_THAT(project.run(train + "3").err, !mentions("Epoch"));
    CHECK_THAT(project.run(train + "2").err, mentions("training.epochs") && mentions("Epoch 1/2"));
    write_npy(project / "x.npy", Tensor::random({samples, 4, 4}, 2, 0, 255, DataType::U8));
    CHECK_THAT(project.run(train + "2").err, mentions("its data") && mentions("Epoch 1/2"));

    // In place, the weights that the run started from are gone.
    const std::string in_place = replaced(train, "net.json", "m.safetensors") + "2";
    CHECK_THAT(project.run(in_place).err, mentions("initial weights") && mentions("Epoch 1/2"));
    const std::string trained = project.read("m.safetensors");
    project.run(in_place);
    CHECK((project.read("m.safetensors") == trained));
    project.run("train net.json --data x.npy --out m.safetensors --epochs 1 --no-checkpoint");
    CHECK_THAT(project.run(in_place).err, mentions("initial weights") && mentions("Epoch 1/2"));

    project.write("m.safetensors.checkpoint", project.read("m.safetensors.checkpoint").substr(0, 100));
    project.check_refused(train + "2", {"m.safetensors.checkpoint", "truncated"});
}

TEST_CASE("A checkpoint that cannot be written leaves the one before") {
    const Project project;
    const std::string train = "train net.json --data x.npy --out m.safetensors --resume --epochs ";
    project.run(train + "1");
    const std::string first = project.read("m.safetensors.checkpoint");
    const Outcome outcome = project.shell("ulimit -f 1; " + Project::on_device(train + "2 --checkpoint-every 0"));
    CHECK_THAT(outcome.err, mentions("Warning: m.safetensors.checkpoint: cannot write") && mentions("Epoch 2/2"));
    CHECK((project.read("m.safetensors.checkpoint") == first));
    CHECK_THAT(project.shell("lamina " + train + "2 --device cpu --threads 2").err,
               mentions("after step 6") && mentions("1 CPU thread(s)") && mentions("Epoch 2/2"));
}

TEST_CASE("A diverging run leaves the earlier model", "[device]") {
    const Project project;
    project.write("m.safetensors", "an earlier model");
    const Outcome outcome =
        project.shell(Project::on_device("train net.json --data x.npy --out m.safetensors --learning-rate 1e30"));
    CHECK(outcome.status == 1);
    CHECK_THAT(outcome.err, mentions("Error: at step 2, in epoch 1") && mentions("layer 'head'"));
    CHECK(project.read("m.safetensors") == "an earlier model");
}

TEST_CASE("Cross-validation judges each row once and goes on to train on all", "[device]") {
    const Project project;
    write_table(project, "t.csv", {"low", "high"});
    const std::string train = "train --data t.csv --target kind --ignore price --epochs 30 --folds 3 --log log.jsonl";
    CHECK_THAT(project.run(train).out, mentions("Fold 3") && mentions("\naccuracy "));
    const std::vector<Json> folds = events(project, "log.jsonl", "fold");
    REQUIRE(folds.size() == 3);
    for (const Json& fold : folds)
        for (const Json& scored : fold.at("scores").at("classes")) CHECK(scored.at("support").get<int>() == 20);
    CHECK(events(project, "log.jsonl", "cross_validation").at(0).at("mean").at("accuracy").get<double>() > 0.9);

    project.run(train + " --out m.safetensors --report r.html");
    CHECK(events(project, "log.jsonl", "end").size() == 4);
    CHECK_THAT(project.read("r.html"), mentions("Cross-validation"));
    CHECK(!fs::exists(project / "m.safetensors.checkpoint.fold1"));
    project.check_refused("train --data t.csv --target kind --folds 121", {"120 samples", "121 folds"});
    project.check_refused("train --data t.csv --target kind --folds 3 --report r.html", {"--report", "--out"});
    project.check_refused("train --data t.csv --target kind --folds 3 --log m.safetensors", {"overwrite a model"});
    CHECK_THAT(project.run("train m.safetensors --data t.csv --folds 2 --epochs 1").err, mentions("flatter"));
}

TEST_CASE("Fine-tuning keeps the body and renews a head that does not suit the data", "[device]") {
    const Project project;
    write_table(project, "two.csv", {"low", "high"});
    write_table(project, "renamed.csv", {"a", "b"});
    write_table(project, "three.csv", {"a", "b", "c"});
    project.run("train --data two.csv --target kind --ignore price --epochs 5 --out old.safetensors");
    const auto tuned = [&](const std::string& arguments) {
        return project.run("train " + arguments + " --target kind --epochs 1 --out m.safetensors").err;
    };
    const auto is_kept = [&](const char* name) {
        return weight(project, "m.safetensors", name).to_vector<float>() ==
               weight(project, "old.safetensors", name).to_vector<float>();
    };

    tuned("--weights old.safetensors --data two.csv --learning-rate 0");
    CHECK((is_kept("first.weight") && is_kept("head.weight")));
    for (const char* start :
         {"--weights old.safetensors --data renamed.csv", "old.safetensors --new-head --data two.csv"}) {
        CHECK_THAT(tuned(start + std::string(" --learning-rate 0")), mentions("new head: head"));
        CHECK((is_kept("first.weight") && !is_kept("head.weight")));
    }
    tuned("--weights old.safetensors --data three.csv --head-only");
    CHECK((is_kept("first.weight") && weight(project, "m.safetensors", "head.bias").size() == 3));
    CHECK_THAT(project.run("summary m.safetensors").out, !mentions("frozen"));

    project.run("train net.json --data x.npy --epochs 1 --out old.safetensors");
    const std::string wider = replaced(replaced(classifier, R"("head", "units": 3)", R"("top", "units": 5)"),
                                       R"("classes": ["top", "middle", "bottom"],)", "");
    project.write("wider.json", wider);
    const std::string tune = " --weights old.safetensors --data x.npy --epochs 1 --learning-rate 0 --out m.safetensors";
    CHECK_THAT(project.run("train wider.json" + tune).err, mentions("new head: top"));
    CHECK(is_kept("conv2d_0.weight"));
    project.write("other.json", replaced(wider, R"("filters": 8)", R"("filters": 4)"));
    project.check_refused("train other.json" + tune, {"old.safetensors", "conv2d_0.weight"});
    project.check_refused("train net.json --data x.npy --new-head --out m.safetensors", {"--weights"});
}

TEST_CASE("A head that stays keeps its target's scaling, and another target gets a new one", "[device]") {
    const Project project;
    write_table(project, "t.csv", {"any"});
    project.write("few.csv", "x,price,cost\n1,1050,7\n2,1100,8\n4,1200,9\n");
    project.run("train --data t.csv --target price --ignore kind --epochs 3 --out old.safetensors");
    const std::string tune =
        "train --weights old.safetensors --data few.csv --validation-split 0 --epochs 1 --learning-rate 0 "
        "--out m.safetensors";
    const auto predictions = [&](const char* model) {
        return project.run(fmt::format("predict {} --data t.csv --out /dev/stdout", model)).out;
    };
    CHECK_THAT(project.run(tune).err, !mentions("new head"));
    CHECK(predictions("m.safetensors") == predictions("old.safetensors"));
    CHECK_THAT(project.run(tune + " --target cost").err, mentions("new head"));
}

TEST_CASE("Errors are in the target's units", "[device]") {
    const Project project;
    write_table(project, "t.csv", {"any"});
    project.run("train --data t.csv --target price --ignore kind --epochs 3 --out m.safetensors --report r.html");
    CHECK_THAT(project.read("r.html"), mentions("Predicted against actual") && mentions(">line "));

    project.run("predict m.safetensors --data t.csv --out p.csv");
    std::istringstream predictions(replaced(project.read("p.csv"), "prediction", ""));
    double absolute = 0;
    double squared = 0;
    for (double row = 0, predicted = 0; predictions >> predicted; ++row) {
        const double error = predicted - (1000 + 50 * std::fmod(row * 7, 120));
        absolute += std::abs(error) / 120;
        squared += error * error / 120;
    }
    const Json scores = Json::parse(project.run("evaluate m.safetensors --data t.csv --json").out);
    CHECK(scores.at("mae").get<double>() == Approx(absolute).epsilon(1e-3));
    CHECK(scores.at("rmse").get<double>() == Approx(std::sqrt(squared)).epsilon(1e-3));
    CHECK(scores.at("r2").get<double>() == Approx(1 - squared / (50 * 50 * (120 * 120 - 1) / 12.0)).margin(1e-3));
}

TEST_CASE("A report is one page in which users' text stays text") {
    const Project project;
    const std::string named = replaced(classifier, R"("top")", R"("<script>alert('{}')</script>")");
    project.write("net.json", replaced(named, R"("middle")", R"("\" onclick=\"&amp;")"));
    project.run("train net.json --data x.npy --epochs 2 --learning-rate 0 --out '<u>.safetensors' --report train.html");
    project.run("evaluate '<u>.safetensors' --data x.npy --report evaluate.html");
    for (const char* page : {"train.html", "evaluate.html"}) {
        const std::string html = project.read(page);
        CHECK_THAT(html, mentions("&#60;script&#62;alert(&#39;{}&#39;)") && mentions("&#34; onclick=&#34;&#38;amp;"));
        CHECK_THAT(html, !mentions("<script") && !mentions("<u>") && !mentions("http:") && !mentions("https:"));
        CHECK_THAT(html, mentions("Confusion matrix") && mentions("data:image/png") && mentions("conv2d + relu"));
    }
    CHECK_THAT(project.read("train.html"), mentions("<h2>Learning") && mentions("<h2>Speed"));

    const std::string train = "train net.json --data x.npy --out m.safetensors ";
    project.check_refused(train + "--report x.npy", {"x.npy", "overwrite"});
    project.check_refused(train + "--log ./m.safetensors", {"m.safetensors", "two of the files"});
    project.check_refused(train + "--report absent/r.html", {"absent/r.html"});
    project.check_refused(train + "--patience 2", {"--validation-split"});
    project.check_refused("evaluate '<u>.safetensors' --data x.npy --report y.npy", {"overwrite"});
}

}  // namespace lamina::test
