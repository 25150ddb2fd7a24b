#pragma once

// A folder in which to run the program as users do.

#include <lamina/framework/core/fields.h>
#include <lamina/serialization/npy.h>
#include <lamina/serialization/safetensors.h>

#include "support/catch.h"
#include "support/device.h"
#include "support/temporary_folder.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>

namespace lamina::test {

inline constexpr Index samples = 90;

inline constexpr const char* classifier = R"({
  "inputs": {"image": [4, 4, 1]},
  "layers": [{"type": "conv2d", "filters": 8, "kernel": 3, "activation": "relu"},
             {"type": "flatten"},
             {"type": "dense", "name": "head", "units": 3}],
  "classes": ["top", "middle", "bottom"],
  "training": {"loss": "cross_entropy", "optimizer": {"type": "adam", "learning_rate": 0.02}, "batch_size": 16}
})";

struct Outcome {
    int status;
    std::string out;
    std::string err;
};

/// A folder with net.json, and with x.npy and y.npy: noisy images whose class is the row that is bright.
class Project : public TemporaryFolder {
public:
    Project() {
        const Tensor images = Tensor::random({samples, 4, 4}, 1, 0, 60, DataType::U8);
        const Tensor labels = Tensor::zeros({samples}, DataType::I64);
        for (Index sample = 0; sample < samples; ++sample) {
            labels.values<std::int64_t>()[sample] = sample % 3;
            std::ranges::fill(images.values<std::uint8_t>().subspan(sample * 16 + sample % 3 * 4, 4), 250);
        }
        write_npy(path() / "x.npy", images);
        write_npy(path() / "y.npy", labels);
        write("net.json", classifier);
    }

    /// Starts a shell command in the folder, where `lamina` and `$LAMINA` are the program.
    [[nodiscard]] pid_t start(const std::string& command) const {
        std::string script = fmt::format(R"(LAMINA="{}"; lamina() {{ "$LAMINA" "$@"; }}; cd "{}" && {})",
                                         LAMINA_PROGRAM, path().string(), command);
        std::string name = "sh";
        std::string option = "-c";
        const std::array<char*, 4> arguments{name.data(), option.data(), script.data(), nullptr};
        pid_t child = 0;
        REQUIRE(::posix_spawnp(&child, "sh", nullptr, nullptr, arguments.data(), environ) == 0);
        return child;
    }

    /// The same, to its end.
    [[nodiscard]] Outcome shell(const std::string& command) const {
        const TemporaryFolder logs;
        const pid_t child =
            start(fmt::format(R"(({}) >"{}" 2>"{}")", command, (logs / "out").string(), (logs / "err").string()));
        int status = 0;
        REQUIRE(::waitpid(child, &status, 0) == child);
        REQUIRE(WIFEXITED(status));
        return {WEXITSTATUS(status), logs.read("out"), logs.read("err")};
    }

    /// Runs the program on the tests' device, and requires success.
    Outcome run(const std::string& arguments) const {  // NOLINT(*-use-nodiscard)
        const Outcome outcome = shell(on_device(arguments));
        INFO(arguments << '\n' << outcome.err);
        REQUIRE(outcome.status == 0);
        return outcome;
    }

    /// Checks for failure with one line that mentions all of `words`, and with no trace in the folder.
    void check_refused(const std::string& arguments, const std::vector<std::string>& words) const {
        const std::vector<std::string> before = names();
        const Outcome outcome = shell(on_device(arguments));
        INFO(arguments << '\n' << outcome.err);
        CHECK((outcome.status == 1 || outcome.status == 2));
        CHECK(outcome.out.empty());
        CHECK(outcome.err.starts_with("Error: "));
        CHECK(std::ranges::count(outcome.err, '\n') == 1);
        for (const std::string& word : words) CHECK_THAT(outcome.err, mentions(word));
        CHECK(names() == before);
    }

    static std::string on_device(const std::string& arguments) {
        return fmt::format("lamina {} --device {} --precision fp32 --threads 1", arguments, to_string(device()));
    }

    [[nodiscard]] std::vector<double> values(const char* name) const {
        return read_npy(path() / name).to_vector<double>();
    }

    /// The "training" block of a saved model.
    [[nodiscard]] Json training(const char* name) const {
        return Json::parse(read_safetensors(path() / name).metadata.at("lamina.description")).at("training");
    }
};

inline std::string replaced(std::string text, const std::string& old, const std::string& replacement) {
    return text.replace(text.find(old), old.size(), replacement);
}

}  // namespace lamina::test
