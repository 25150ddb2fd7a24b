// Run by itself, this trains with a group of one rank. Under mpirun, each rank compares the job's result with its own.

#include <lamina/framework/ranks/portion.h>
#include <lamina/framework/ranks/ranks.h>
#include <lamina/framework/training/trainer.h>
#include <lamina/serialization/blueprint.h>

#include "support/catch.h"
#include "support/compare.h"
#include "support/device.h"

#include <nlohmann/json.hpp>

#include <atomic>
#include <limits>

namespace lamina::test {
namespace {

constexpr Index samples = 29;

Ranks& group() {
    static Ranks one;
    return Ranks::of_job().is_alone() ? one : Ranks::of_job();
}

Execution exact() {
    Execution where = execution();
    if (device() == Device::Cpu) where.precision = Precision::Fp64;
    where.deterministic = true;
    return where;
}

double rounding_of(Precision precision) {
    if (precision == Precision::Fp64) return 1e-9;
    return precision == Precision::Fp32 ? 1e-3 : 5e-2;
}

Tensor labels(const Shape& shape, double classes) { return Tensor::random(shape, 2, 0, classes, DataType::I32); }

struct Problem {
    std::string name;
    std::string description;
    Dataset data;

    /// It validates on 7 samples, and trains on 22.
    [[nodiscard]] Model model(const Execution& where) const {
        Json json = Json::parse(description);
        json["training"].update({{"epochs", 2}, {"batch_size", 7}});
        json["training"].emplace("optimizer", Json{{"type", "sgd"}, {"learning_rate", 0.02}, {"momentum", 0.5}});
        return Blueprint::from_JSON(json).build(where);
    }

    History fit(Model& model, Ranks& ranks, const Callbacks& callbacks = {}) const {
        return Trainer(model.network, model.training.value(), ranks).fit(data, split(), callbacks);
    }

    static Split split() { return Splitter{}.hold_out(in_order(samples), 7.0 / samples); }
};

Problem pictures() {
    Dataset data(Tensor::random({samples, 8, 8, 3}, 1, 0, 256, DataType::U8), labels({samples}, 3));
    data.inputs[0].scale = 1.0 / 255;
    data.inputs[0].pictures = PictureTransform{.flip = true, .crop = 0.25};
    return {"pictures", R"({"inputs": {"x": [8, 8, 3]}, "layers": [
        {"type": "conv2d", "filters": 16, "kernel": 3, "padding": "same"},
        {"type": "batch_norm", "activation": "tanh"}, {"type": "pool2d", "name": "stem", "method": "average"},
        {"type": "conv2d", "filters": 16, "kernel": 3, "padding": "same"}, {"type": "batch_norm", "name": "branch"},
        {"type": "add", "from": ["stem", "branch"], "activation": "gelu"},
        {"type": "flatten"}, {"type": "dropout", "rate": 0.3}, {"type": "dense", "units": 3}],
      "training": {"loss": {"type": "cross_entropy", "class_weights": [1, 4, 0.25]}, "accumulation": 3,
                   "clipping": {"norm": 0.5}, "regularization": {"l1": 1e-3, "l2": 1e-2}, "schedule": "cosine"}})",
            data};
}

Problem tokens() {
    const Dataset data(Tensor::random({samples, 6}, 1, 0, 11, DataType::I32), labels({samples, 6}, 11));
    for (Index sample = 0; sample < samples; ++sample)
        for (const Tensor& ids : {data.inputs[0].values, data.targets})
            std::ranges::fill(ids.values<std::int32_t>().subspan(sample * 6, 6).last(sample % 6), padding_id);
    return {"tokens", R"({"inputs": {"x": [6]}, "layers": [
        {"type": "embedding", "name": "tokens", "vocabulary": 11, "features": 16}, {"type": "position_embedding"},
        {"type": "attention", "heads": 2, "causal": true, "dropout": 0.3}, {"type": "layer_norm"},
        {"type": "dense", "units": 11, "bias": false, "tied_to": "tokens"}],
      "training": {"loss": {"type": "cross_entropy", "ignore_padding": true}}})",
            data};
}

Problem buckets() {
    Dataset data(Tensor::random({samples, 5}, 1));
    data.output_targets = {{"kind", labels({samples}, 3)}, {"size", Tensor::random({samples, 2}, 3)}};
    return {"buckets", R"({"inputs": {"x": [5]}, "outputs": ["kind", "size"], "layers": [
        {"type": "dense", "units": 512, "activation": "tanh"}, {"type": "dense", "units": 8, "frozen": true},
        {"type": "dense", "units": 512}, {"type": "dense", "units": 512, "activation": "tanh"},
        {"type": "dense", "name": "trunk", "units": 512, "activation": "tanh"},
        {"type": "dense", "name": "kind", "units": 3}, {"type": "dense", "name": "size", "units": 2, "from": "trunk"}],
      "training": {"loss": {"kind": "cross_entropy", "size": {"type": "huber", "reduction": "sum", "weight": 0.1}}}})",
            data};
}

Problem series() {
    return {"series", R"({"inputs": {"x": [4, 3]}, "layers": [
        {"type": "lstm", "units": 8}, {"type": "flatten"}, {"type": "dense", "units": 2}],
      "training": {"loss": "mse", "optimizer": {"type": "adam", "learning_rate": 0.01, "eps": 1e-3}}})",
            Dataset(Tensor::random({samples, 4, 3}, 1), Tensor::random({samples, 2}, 2))};
}

Problem table(double least = -1) {
    return {"table", R"({"inputs": {"x": [4]}, "layers": [
        {"type": "batch_norm"}, {"type": "dense", "units": 8, "activation": "tanh"}, {"type": "dense", "units": 1}],
      "training": {"loss": "mse"}})",
            Dataset(Tensor::random({samples, 4}, 1, least, least + 2), Tensor::random({samples, 1}, 2))};
}

std::vector<double> weights_of(const Model& model, bool with_statistics = true) {
    std::vector<double> all;
    for (const auto& [name, tensor] : model.network.get_weights())
        if (with_statistics || name.find("running") == std::string::npos)
            std::ranges::copy(tensor.to_vector<double>(), std::back_inserter(all));
    return all;
}

/// How far apart two results are, beside how far training has taken them.
double distance(std::vector<double> a, std::vector<double> b, const std::vector<double>& start) {
    for (std::vector<double>* result : {&a, &b}) std::ranges::transform(*result, start, result->begin(), std::minus{});
    REQUIRE(std::ranges::any_of(b, [](double change) { return change != 0; }));
    return relative_error(TensorView::of(a.data(), {std::ssize(a)}), TensorView::of(b.data(), {std::ssize(b)}));
}

void check_same_on_all_ranks(const Model& model) {
    const std::vector<double> weights = weights_of(model);
    CHECK_NOTHROW(group().require_same("weights", Json(weights).dump()));
}

void check_as_one_process(
    const Problem& problem, const Execution& where,
    const std::function<void(TrainingOptions&)>& adjust = [](TrainingOptions&) {}) {
    Model alone = problem.model(where);
    Model shared = problem.model(where);
    adjust(alone.training.value());
    adjust(shared.training.value());
    const std::vector<double> start = weights_of(alone);
    const History expected = problem.fit(alone, Ranks::alone());
    const History history = problem.fit(shared, group());

    const double rounding = rounding_of(where.precision);
    CHECK(distance(weights_of(shared), weights_of(alone), start) < rounding);
    CHECK(history.kept_epoch == expected.kept_epoch);
    REQUIRE(history.epochs.size() == expected.epochs.size());
    const auto check_metrics = [&](const Metrics& metrics, const Metrics& wanted) {
        CHECK(metrics.samples == wanted.samples);
        CHECK(std::abs(metrics.loss / wanted.loss - 1) < rounding);
        if (where.precision == Precision::Fp64) CHECK(metrics.accuracy == wanted.accuracy);
    };
    check_metrics(history.epochs.back().training, expected.epochs.back().training);
    check_metrics(history.epochs.back().validation.value(), expected.epochs.back().validation.value());
}

}  // namespace

TEST_CASE("Portions cover a batch in order") {
    for (const Index whole : {1, 2, 7, 9}) {
        Index next = 0;
        for (Index part = 0; part < 3; ++part) {
            const Portion portion = Portion::of(whole, part, 3);
            CHECK(portion.first == next);
            CHECK((portion.samples == whole / 3 || portion.samples == whole / 3 + 1));
            CHECK(portion.in_whole(portion.planned() * 5) == whole * 5);
            next += portion.samples;
        }
        CHECK(next == whole);
    }
}

// The last batch has one sample.
TEST_CASE("Ranks compute what one process does", "[device]") {
    // Without poison, whose steps would keep others from overlapping.
    const auto quick = [](Precision precision) {
        return Execution{.device = device(), .precision = precision, .tune = false};
    };
    const Precision third = device() == Device::Cuda ? Precision::Fp16 : Precision::Fp32;
    for (const Execution& where : {exact(), quick(Precision::Bf16), quick(third)})
        for (const Problem& problem : {pictures(), tokens(), buckets(), series()})
            DYNAMIC_SECTION(problem.name << ' ' << to_string(where.precision)) { check_as_one_process(problem, where); }
}

TEST_CASE("Ranks may outnumber the samples of every batch", "[device]") {
    check_as_one_process(pictures(), exact(), [](TrainingOptions& options) { options.batch_size = 2; });
}

TEST_CASE("The libraries' kernels leave global statistics to Lamina's", "[device]") {
    Execution where = exact();
    where.kernels = Kernels::Library;
    check_as_one_process(pictures(), where);
}

TEST_CASE("Global statistics keep their digits beside a large mean", "[device]") {
    check_as_one_process(table(300), execution(), [](TrainingOptions& options) { options.batch_size = 11; });
}

TEST_CASE("Ranks skip the same steps when scaled gradients overflow", "[device]") {
    Problem problem = table();
    problem.data.targets = Tensor::random({samples, 1}, 2, 1e4, 2e4);
    check_as_one_process(problem, execution(), [](TrainingOptions& options) {
        options.clipping.norm = 1;
        options.loss_scaling = {
            .initial_scale = 1e30, .growth_factor = 1e6, .backoff_factor = 1e-6, .growth_interval = 1};
    });
}

TEST_CASE("Statistics for each rank equal those of small batches that accumulate", "[device]") {
    const Problem problem = table();
    const Index count = group().count();
    const Split split{in_order(8 * count), {}};
    Model alone = problem.model(exact());
    Model shared = problem.model(exact());
    const std::vector<double> start = weights_of(alone, false);

    TrainingOptions options = alone.training.value();
    options.batch_size = 4;
    options.accumulation = count;
    Trainer(alone.network, options, Ranks::alone()).fit(problem.data, split);
    options.batch_size = 4 * count;
    options.accumulation = 1;
    options.per_rank_statistics = true;
    Trainer(shared.network, options, group()).fit(problem.data, split);

    CHECK(distance(weights_of(shared, false), weights_of(alone, false), start) < rounding_of(exact().precision));
    check_same_on_all_ranks(shared);
}

TEST_CASE("Each rank reads only its share of a streamed input", "[device]") {
    // Large enough for several chunks.
    constexpr Index width = 1 << 16;
    Problem problem{"stream", R"({"inputs": {"x": [65536]}, "layers": [{"type": "dense", "units": 1}],
                                  "training": {"loss": "mae", "optimizer": {"type": "sgd", "learning_rate": 1e-5}}})",
                    Dataset(Tensor::random({samples, width}, 1), Tensor::random({samples, 1}, 2))};
    std::atomic<Index> reads = 0;
    problem.data.inputs[0] = Dataset::Input::streamed(
        {samples, width}, DataType::F32, [&reads, held = problem.data.inputs[0]](Index sample, const TensorView& row) {
            ++reads;
            held.read_sample(sample, row);
        });
    Execution where = execution();
    where.threads = 1;
    check_as_one_process(problem, where, [](TrainingOptions& options) { options.batch_size = 3; });

    Model model = problem.model(where);
    model.training.value().batch_size = 6;
    model.training.value().epochs = 1;
    Trainer trainer(model.network, model.training.value(), group());
    reads = 0;
    trainer.fit(problem.data, Split{in_order(24), {}});
    CHECK(reads == 4 * Portion::of(6, group().rank(), group().count()).planned());
}

TEST_CASE("All ranks start from the first one's weights, and follow any one's callbacks", "[device]") {
    const Problem problem = table();
    const auto train = [&](Model& model, Ranks& ranks) {
        model.training.value().epochs = 9;
        if (!ranks.is_first()) model.network.initialize(7);
        Trainer trainer(model.network, model.training.value(), ranks);
        return trainer.fit(problem.data, {.on_epoch = [&](const Progress& progress) {
                               if (ranks.rank() != ranks.count() - 1) return;
                               if (progress.epoch == 1) trainer.set_learning_rate(0.005);
                               if (progress.epoch == 3) trainer.stop();
                           }});
    };
    Model alone = problem.model(exact());
    Model shared = problem.model(exact());
    const std::vector<double> start = weights_of(alone);
    train(alone, Ranks::alone());
    CHECK(train(shared, group()).epochs.size() == 3);
    CHECK(distance(weights_of(shared), weights_of(alone), start) < rounding_of(exact().precision));
    check_same_on_all_ranks(shared);
}

TEST_CASE("A state from within an epoch resumes on another number of ranks", "[device]") {
    const Problem problem = pictures();
    const bool begins_alone = GENERATE(false, true);
    Model whole = problem.model(exact());
    const std::vector<double> start = weights_of(whole);
    const History expected = problem.fit(whole, Ranks::alone());

    RunState state;
    Model begun = problem.model(exact());
    problem.fit(begun, begins_alone ? Ranks::alone() : group(),
                {.should_stop = [] { return true; }, .on_state = [&](const RunState& saved) { state = saved; }});
    REQUIRE(state.batches == 1);

    Model resumed = problem.model(exact());
    Trainer trainer(resumed.network, resumed.training.value(), begins_alone ? group() : Ranks::alone());
    trainer.resume_from(state);
    const Metrics first_epoch = trainer.fit(problem.data, Problem::split()).epochs.front().training;
    const double rounding = rounding_of(exact().precision);
    CHECK(distance(weights_of(resumed), weights_of(whole), start) < rounding);
    CHECK(first_epoch.samples == 22);
    CHECK(std::abs(first_epoch.loss / expected.epochs.front().training.loss - 1) < rounding);
}

TEST_CASE("Ranks find the step at which one of them diverges", "[device]") {
    Problem problem = series();
    problem.data.targets.slice(20, 1).values<float>()[0] = std::numeric_limits<float>::max();
    Model model = problem.model(execution());
    model.training.value().shuffle = false;
    CHECK_THROWS_WITH(Trainer(model.network, model.training.value(), group()).fit(problem.data),
                      mentions("at step 3, in epoch 1, the loss stopped being finite"));
}

// Taking a run down waits for the GPU, and so perhaps for ever.
TEST_CASE("A rank that fails can end the job before its run is taken down") {
    struct Witness final : Ranks {
        std::shared_ptr<int> token = std::make_shared<int>();
        long holders_at_error = 0;
        long holders_at_end = 0;

    protected:
        void end_job_unless_all_fail(const char* /*message*/) override { holders_at_end = token.use_count(); }
    } ranks;

    // The run has its own copies of the reader, and each holds the token.
    Problem problem = table();
    problem.data.inputs[0] =
        Dataset::Input::streamed({samples, 4}, DataType::F32,
                                 [token = ranks.token, held = problem.data.inputs[0]](
                                     Index sample, const TensorView& row) { held.read_sample(sample, row); });
    Model model = problem.model(execution());
    const auto give_up = [&](const Progress& /*epoch*/) {
        ranks.holders_at_error = ranks.token.use_count();
        throw Error("the disk is gone");
    };
    CHECK_THROWS_WITH(problem.fit(model, ranks, {.on_epoch = give_up}), mentions("the disk is gone"));
    CHECK(ranks.holders_at_end == ranks.holders_at_error);
}

TEST_CASE("Ranks with different options refuse to train") {
    const Problem problem = table();
    Model model = problem.model(execution());
    model.training.value().seed = group().rank();
    if (group().count() > 1)
        CHECK_THROWS_WITH(problem.fit(model, group()), mentions("ranks 0 and 1 differ in their training options"));

    Execution reference = execution();
    reference.kernels = Kernels::Reference;
    model = problem.model(reference);
    CHECK_THROWS_WITH(problem.fit(model, group()), mentions("one process only"));
}

}  // namespace lamina::test
