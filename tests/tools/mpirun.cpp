// The program under mpirun, on the CPU.

#include "project.h"
#include "support/compare.h"

#include <chrono>
#include <csignal>
#include <thread>

namespace lamina::test {
namespace {

// Of the 72 training samples, the last batch has one.
constexpr const char* network = R"({
  "inputs": {"image": [4, 4, 1]},
  "layers": [{"type": "conv2d", "filters": 8, "kernel": 3, "bias": false}, {"type": "batch_norm", "activation": "tanh"},
             {"type": "flatten"}, {"type": "dropout", "rate": 0.3}, {"type": "dense", "units": 3}],
  "training": {"loss": "cross_entropy", "optimizer": {"type": "sgd", "learning_rate": 0.01, "momentum": 0.9},
               "batch_size": 71, "validation_split": 0.2}
})";

class Job : public Project {
public:
    Job() { write("net.json", network); }

    static std::string on(int ranks, const std::string& arguments) {
        return fmt::format(R"({} -n {} "$LAMINA" {} --device cpu)", LAMINA_MPIRUN, ranks, arguments);
    }

    Outcome run_on(int ranks, const std::string& arguments) const {  // NOLINT(*-use-nodiscard)
        const Outcome outcome = shell(on(ranks, arguments));
        INFO(arguments << '\n' << outcome.err);
        REQUIRE(outcome.status == 0);
        return outcome;
    }

    void check_same_weights(const char* a, const char* b) const {
        const NamedTensors expected = read_safetensors(path() / b).tensors;
        for (const auto& [name, tensor] : read_safetensors(path() / a).tensors)
            CHECK(relative_error(tensor, named(expected, name)) < 1e-4);
    }
};

Index occurrences(const std::string& text, const std::string& part) {
    Index count = 0;
    for (size_t at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) ++count;
    return count;
}

/// Whether that came true within half a minute.
bool comes_true(const std::function<bool()>& condition) {
    for (int waited = 0; waited < 3000; ++waited) {
        if (condition()) return true;
        std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
    return false;
}

}  // namespace

TEST_CASE("Under mpirun, one rank prints and saves what one process would") {
    const Job job;
    const std::string train = "train net.json --data x.npy --epochs 6 ";
    job.run(train + "--out one.safetensors");
    const Outcome outcome = job.run_on(3, train + "--out three.safetensors --log log.jsonl");
    job.check_same_weights("three.safetensors", "one.safetensors");
    CHECK(occurrences(outcome.err, "Using 3 ranks") == 1);
    CHECK(occurrences(outcome.err, "Epoch 6/6") == 1);
    CHECK(occurrences(outcome.out, "Saved") == 1);
    CHECK(occurrences(job.read("log.jsonl"), R"("event":"epoch")") == 6);

    job.run_on(3, replaced(train, "6", "2") + "--out resumed.safetensors");
    CHECK(occurrences(job.run_on(2, train + "--out resumed.safetensors --resume").err, "It ran on 3 ranks") == 1);
    job.check_same_weights("resumed.safetensors", "one.safetensors");

    CHECK(occurrences(job.run_on(2, "evaluate one.safetensors --data x.npy --json").out, "\n") == 1);
}

TEST_CASE("An error that all ranks meet is printed once") {
    const char* arguments = GENERATE("train net.json --data absent.npy --out m.safetensors", "bench absent.json");
    const Outcome outcome = Job().shell(Job::on(2, arguments));
    CHECK(outcome.status == 1);
    CHECK(occurrences(outcome.err, "Error") == 1);
    CHECK_THAT(outcome.err, mentions("absent."));
}

TEST_CASE("An error on one rank ends the job with its message") {
    const Job job;
    const std::string train = R"("$LAMINA" train net.json --device cpu --out m.safetensors --data)";
    const Outcome outcome = job.shell(fmt::format("{0} -n 1 {1} x.npy : -n 1 {1} absent.npy", LAMINA_MPIRUN, train));
    CHECK(outcome.status != 0);
    CHECK_THAT(outcome.err, mentions("Error on rank 1: absent.npy"));
}

TEST_CASE("A benchmark that fails on one rank ends the job with its message") {
    const Job job;
    job.write("wide.json", replaced(network, "[4, 4, 1]", "[64, 64, 1]"));
    const std::string bench = R"("$LAMINA" bench wide.json --device cpu --batch-size)";
    const Outcome outcome = job.shell(fmt::format("{0} -n 1 {1} 8 : -n 1 {1} 200000000", LAMINA_MPIRUN, bench));
    CHECK(outcome.status != 0);
    CHECK_THAT(outcome.err, mentions("Error on rank 1: "));
}

TEST_CASE("A signal to one rank ends the job, and leaves a checkpoint to resume from") {
    const int signal = GENERATE(SIGTERM, SIGKILL);
    const Job job;
    const std::string train = "train net.json --data x.npy --out m.safetensors --checkpoint-every 0 --epochs ";
    job.write("rank.sh", R"(echo $$ >"pid$OMPI_COMM_WORLD_RANK$PMI_RANK"; exec "$@")");
    const pid_t mpirun = job.start(
        "exec " + replaced(Job::on(2, train + "1000000"), R"("$LAMINA")", R"(sh rank.sh "$LAMINA")") + " 2>err");
    const bool has_begun = comes_true([&] { return exists(job / "m.safetensors.checkpoint"); });
    CHECK(::kill(has_begun ? std::stoi(job.read("pid1")) : mpirun, signal) == 0);

    int status = 0;
    const bool has_ended = comes_true([&] { return ::waitpid(mpirun, &status, WNOHANG) == mpirun; });
    if (!has_ended) CHECK(::kill(mpirun, SIGTERM) == 0);
    REQUIRE(has_ended);
    CHECK(status != 0);
    CHECK_THAT(job.read("err"), mentions(signal == SIGTERM ? "Stopped, and saved" : "signal 9"));

    const Json saved = Json::parse(read_safetensors(job / "m.safetensors.checkpoint").metadata.at("lamina.checkpoint"));
    const std::string epochs = std::to_string(saved.at("batches").get<Index>() / 2 + 1);
    CHECK_THAT(job.run(train + epochs + " --resume").err, mentions("Resuming"));
}

}  // namespace lamina::test
