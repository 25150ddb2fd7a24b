#include "tools/project.h"

namespace lamina::test {
namespace {

constexpr const char* decoder = R"({
  "inputs": {"text": [12]},
  "layers": [{"type": "embedding", "name": "tokens", "vocabulary": "auto", "features": 16},
             {"type": "attention", "name": "attention", "heads": 2, "causal": true, "rotary": true},
             {"type": "add", "from": ["tokens", "attention"]},
             {"type": "dense", "units": "auto"}],
  "training": {"loss": "cross_entropy", "optimizer": {"type": "adam", "learning_rate": 0.02}, "epochs": 30}
})";

constexpr const char* tagger = R"({
  "inputs": {"text": [3]},
  "layers": [{"type": "embedding", "vocabulary": 4, "features": 8}, {"type": "dense", "units": 4}],
  "training": {"loss": {"type": "cross_entropy", "ignore_padding": true},
               "optimizer": {"type": "adam", "learning_rate": 0.05}, "epochs": 60}
})";

}  // namespace

TEST_CASE("generate continues the text that a model has learned", "[device]") {
    const Project project;
    std::string text;
    for (int i = 0; i < 200; ++i) text += "añb añc ";
    project.write("text.txt", text + "x");
    project.write("gpt.json", decoder);
    project.run("train gpt.json --data text.txt --out gpt.safetensors --validation-split 0");

    const std::string generate = "generate gpt.safetensors --prompt 'añb añc a' --count 23 ";
    const std::string expected = "añb añc añb añc añb añc añb añc \n";
    CHECK(project.run(generate + "--temperature 0").out == expected);
    CHECK(project.run(generate + "--top-k 1 --no-cache").out == expected);

    const std::string wild = generate + "--temperature 50 --seed ";
    CHECK(project.run(wild + "1").out == project.run(wild + "1 --no-cache").out);
    CHECK(project.run(wild + "1").out != project.run(wild + "2").out);
    const auto strange = project.run("generate gpt.safetensors --prompt az --count 0");
    CHECK_THAT(strange.err, mentions("1 token that the model does not know"));
    CHECK(strange.out == "az\n");

    project.write("later.txt", "añb añc añb añc ");
    const std::string table = project.run("predict gpt.safetensors --data later.txt --out /dev/stdout").out;
    CHECK_THAT(table, mentions(",prediction_11,probability_0_<0>,probability_0_a,probability_0_ ,"));
    CHECK_THAT(table, mentions(", ,a,ñ,c, ,a,ñ,b, ,a,"));

    project.run("train gpt.safetensors --data text.txt --new-head --epochs 1 --out tuned.safetensors");

    project.check_refused("generate gpt.safetensors", {"--prompt"});
    project.check_refused("generate gpt.safetensors --prompt a --top-p 2", {"top-p"});
    project.check_refused("generate gpt.safetensors --ids '1 99'", {"99", "from 0 to"});
    project.check_refused("generate gpt.safetensors --prompt a --stop-id 99", {"--stop-id", "from 0 to"});
    project.check_refused("generate gpt.safetensors --prompt a --stop-id 0", {"never drawn"});
    project.check_refused("generate gpt.safetensors --ids 1,2", {"--ids", "'1,2'"});
    project.check_refused("generate gpt.safetensors --prompt ''", {"at least one token"});
}

TEST_CASE("A model of bare ids trains and scores over padding, and generates ids", "[device]") {
    const Project project;
    project.write("tagger.json", tagger);
    write_npy(project / "ids.npy", Tensor::from({2, 3}, std::vector<std::int32_t>{0, 1, 2, 3, -1, -1}));
    write_npy(project / "next.npy", Tensor::from({2, 3}, std::vector<std::int32_t>{1, 2, 3, 0, -1, -1}));
    project.run("train tagger.json --data ids.npy --labels next.npy --out m.safetensors");
    CHECK(Json::parse(project.run("evaluate m.safetensors --data ids.npy --labels next.npy --json").out)["accuracy"] ==
          1);

    CHECK(project.run("generate m.safetensors --ids 2 --count 5 --temperature 0").out == "2 3 0 1 2 3\n");
    CHECK(project.run("generate m.safetensors --ids 2 --temperature 0 --stop-id 1").out == "2 3 0\n");
    CHECK(Json::parse(project.run("bench m.safetensors --task generate --json").out)["step_ms"] > 0);
    project.check_refused("generate m.safetensors --prompt a", {"no vocabulary", "--ids"});
}

}  // namespace lamina::test
