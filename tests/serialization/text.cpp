// From text to tokens, vocabularies and samples.

#include <lamina/framework/training/inference.h>
#include <lamina/serialization/runs/run.h>

#include "raw_files.h"
#include "support/device.h"
#include "support/temporary_folder.h"

#include <nlohmann/json.hpp>

namespace lamina::test {
namespace {

using Ids = std::vector<std::int32_t>;
using Tokens = std::vector<std::string>;

Tokens split(std::string_view text, TokenUnit unit) {
    Tokens tokens;
    split_tokens(text, unit, [&](std::string_view token) { tokens.emplace_back(token); });
    return tokens;
}

std::string repeated_text(const std::string& text, int count) {
    std::string all;
    for (int i = 0; i < count; ++i) all += text;
    return all;
}

/// A file that is opened for training, and its model as another process would find it.
struct Fitted {
    Fitted(const std::string& name, const std::string& text, const DataOptions& options, const Ids& training = {},
           const Blueprint& blueprint = {})
        : source(open_data(folder.write(name, text), blueprint, options)),
          model(fit_model(blueprint, *source, training, execution())),
          data(source->dataset(model)) {
        save_model(folder / "m.safetensors", model);
        model = load_model(folder / "m.safetensors", execution());
    }

    [[nodiscard]] const Vocabulary& vocabulary() const { return model.preprocessing.value().text.value().vocabulary; }
    [[nodiscard]] Ids inputs() const { return data.inputs[0].values.to_vector<std::int32_t>(); }

    TemporaryFolder folder;
    std::unique_ptr<DataSource> source;
    Model model;
    Dataset data;
};

DataOptions of_column(Index length = 0) {
    return {.warn = nullptr, .table = {.target = "mood"}, .text = {.column = "remark", .length = length}};
}

std::string error_of(const std::string& name, const std::string& text, const DataOptions& options = {},
                     const Blueprint& blueprint = {}) {
    try {
        const Fitted fitted(name, text, options, {}, blueprint);
    } catch (const Error& error) {
        return error.what();
    }
    return {};
}

}  // namespace

TEST_CASE("Text splits into characters and into words") {
    CHECK(split("añ\r\n€\r😀", TokenUnit::Character) == Tokens{"a", "ñ", "\n", "€", "\n", "😀"});
    CHECK(split("Don’t  STOP,\u00A0Éva-2\t'ok'\r\nДом", TokenUnit::Word) ==
          Tokens{"don't", "stop", ",", "éva", "-", "2", "'", "ok", "'", "\n", "дом"});
    CHECK(split("e\u0301te\u0301", TokenUnit::Word).size() == 1);
    for (const char* wrong : {"\xE9t\xE9", "a\xC3", "\xED\xA0\x80", "\xC0\x80", "\xF4\x90\x80\x80"})
        CHECK_THROWS_AS(split(wrong, TokenUnit::Character), Error);
}

TEST_CASE("A vocabulary encodes and decodes") {
    const Vocabulary letters(TokenUnit::Character, {"a", "é", " "});
    CHECK(letters.encode("é ab") == Ids{2, 3, 1, Vocabulary::unknown});
    CHECK(letters.decode(Ids{2, 3, 0, 4, padding_id}) == "é \uFFFD\uFFFD");

    const Vocabulary words(TokenUnit::Word, {"yes", ",", "no", "\n"});
    CHECK(words.decode(words.encode("Yes , NO no\nyes")) == "yes, no no\nyes");
    CHECK_THROWS_AS(Vocabulary(TokenUnit::Word, {"yes", "yes"}), Error);
}

TEST_CASE("Plain text gives each token's successor, under a vocabulary of the training part") {
    const std::string text = GENERATE("aab\nabzaa",
                                      "\xEF\xBB\xBF"
                                      "aab\r\n\xEF\xBB\xBF"
                                      "abzaa");
    const Fitted fitted("t.txt", text, {.text = {.length = 2}}, {0, 1});
    CHECK(fitted.vocabulary().tokens() == Tokens{"a", "\n", "b"});
    CHECK(fitted.inputs() == Ids{1, 1, 3, 2, 1, 3, 0, 1});
    CHECK(fitted.data.targets.to_vector<std::int32_t>() == Ids{1, 3, 2, 1, 3, 0, 1, 1});
    CHECK(fitted.model.network.output_shape() == Shape{2, 4});
    CHECK(fitted.source->in_time_order());
    CHECK(fitted.source->label(2) == "line 2");

    const Dataset later = load_dataset(fitted.folder.write("later.txt", "bba"), fitted.model);
    CHECK(later.inputs[0].values.to_vector<std::int32_t>() == Ids{3, 3});
}

TEST_CASE("A column of text is cut or padded, and keeps its words and classes") {
    const Fitted fitted("t.csv", "id;remark;mood\n1;\"Good; very good\";up\n2;bad BAD day bad;down\n3;;up\n4;good;\n",
                        of_column(3));
    CHECK(fitted.vocabulary().tokens() == Tokens{"bad"});
    CHECK(fitted.inputs() == Ids{0, 0, 0, 1, 1, 0, -1, -1, -1});
    CHECK(fitted.model.classes == Tokens{"down", "up"});
    CHECK(fitted.source->sample_classes() == Ids{1, 0, 1});

    const Dataset later = load_dataset(fitted.folder.write("later.csv", "remark\nso bad\n"), fitted.model);
    CHECK(later.inputs[0].values.to_vector<std::int32_t>() == Ids{0, 1, -1});
    CHECK(later.targets.empty());
    CHECK_THROWS_AS(load_dataset(fitted.folder.write("other.csv", "remark,mood\nbad,flat\n"), fitted.model), Error);
}

TEST_CASE("The spellings of a class are merged, and a class of one row is pointed out") {
    std::string warnings;
    DataOptions options = of_column();
    options.warn = [&](const std::string& warning) { warnings += warning; };
    const Fitted fitted("t.csv", "remark,mood\na,up\na,down\na,Up\na,down\na,up\na,dwn\n", options);
    CHECK(fitted.model.classes == Tokens{"down", "dwn", "up"});
    CHECK(warnings.find("'Up' counts as 'up'") != std::string::npos);
    CHECK(warnings.find("line 7: no other row has the class 'dwn'") != std::string::npos);
}

TEST_CASE("A language model may not see the tokens that it is to predict") {
    const auto error_with = [](const std::string& layer) {
        const std::string description = R"({"inputs": {"tokens": [2]}, "layers": [
            {"type": "embedding", "vocabulary": 4, "features": 2}, {"name": "mix", )" +
                                        layer + R"(}, {"type": "dense", "units": 4}]})";
        return error_of("t.txt", "cccabbc", {}, Blueprint::from_JSON(Json::parse(description)));
    };
    CHECK_THAT(error_with(R"("type": "attention", "heads": 1)"),
               mentions("'mix' sees the later") && mentions("causal"));
    CHECK_THAT(error_with(R"("type": "gru", "units": 2, "return_sequences": true, "bidirectional": true)"),
               mentions("bidirectional"));
    CHECK(error_with(R"("type": "attention", "heads": 1, "causal": true)").empty());

    const std::string filtering = R"("filters": 2, "kernel": 2, "padding": )";
    CHECK_THAT(error_with(R"("type": "conv1d", )" + filtering + R"("same")"), mentions("before the sequence"));
    CHECK(error_with(R"("type": "conv1d", )" + filtering + "[[1, 0]]").empty());
    CHECK_THAT(error_with(R"("type": "conv_transpose1d", )" + filtering + "[[1, 0]]"), mentions("after the sequence"));
    CHECK(error_with(R"("type": "conv_transpose1d", )" + filtering + "[[0, 1]]").empty());

    const std::string pooling = R"("type": "pool1d", "window": 2, "stride": 1, "padding": )";
    CHECK_THAT(error_with(pooling + "[[0, 1]]"), mentions("'mix' sees the later"));
    CHECK(error_with(pooling + "[[1, 0]]").empty());
}

TEST_CASE("A description's embedding limits the vocabulary") {
    const Blueprint blueprint = Blueprint::from_JSON(Json::parse(R"({"inputs": {"tokens": [2]}, "layers": [
        {"type": "embedding", "vocabulary": 3, "features": 2}, {"type": "dense", "units": 3}]})"));
    CHECK(Fitted("t.txt", "cccabbc", {}, {}, blueprint).vocabulary().tokens() == Tokens{"c", "b"});
    CHECK(error_of("t.txt", "cccabbc", {.text = {.length = 3}}, blueprint).find("length of 3") != std::string::npos);
}

TEST_CASE("Text that cannot be used is refused with the cause") {
    const auto check = [](const std::string& error, const char* cause) {
        INFO(error);
        CHECK(error.find(cause) != std::string::npos);
    };
    check(error_of("t.txt", "fine\ncaf\xE9 au lait"), "line 2: the text is not in UTF-8");
    check(error_of("t.txt", std::string("a\0b\0", 4)), "zero byte");
    check(error_of("t.txt", ""), "only 0");
    check(error_of("t.txt", "abcdefghijk", {.table = {.window = 3}}), "--window");
    check(error_of("t.csv", "remark,mood\na a,up\n", {.text = {.column = "remark"}}), "--target");
    check(error_of("t.csv", "remark,mood\na a,up\n", of_column()), "fewer than two classes");
    check(error_of("t.csv", "remarks,mood\na a,up\n", of_column()), "remark");
    check(error_of("t.csv", "remark,mood\none,up\ntwo,down\n", of_column()), "no word appears twice");
}

TEST_CASE("The default networks learn from text", "[device]") {
    const auto accuracy_on = [](const std::string& name, const std::string& text, const DataOptions& options) {
        Fitted fitted(name, text, options);
        TrainingOptions training = fitted.model.training.value();
        training.epochs = 12;
        return Trainer(fitted.model.network, training).fit(fitted.data).epochs.back().training.accuracy.value();
    };
    // Neither can be told from single tokens.
    CHECK(accuracy_on("t.txt", repeated_text("aabb", 200), {.text = {.length = 8}}) > 0.9);
    CHECK(accuracy_on("t.csv", "remark,mood\n" + repeated_text("good not bad,up\nbad not good,down\n", 40),
                      of_column()) > 0.9);
}

}  // namespace lamina::test
