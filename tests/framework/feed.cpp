// What the gather step makes of a data set: plain, augmented and streamed.

#include <lamina/framework/core/fail.h>
#include <lamina/framework/objective/criterion.h>
#include <lamina/framework/workspace/feed.h>
#include <lamina/lamina.h>

#include "support/catch.h"
#include "support/compare.h"
#include "support/device.h"

#include <set>

namespace lamina::test {
namespace {

using Values = std::vector<float>;

Dataset pictures(Index count, const Shape& shape, const PictureTransform& transform) {
    Dataset data(Tensor::random(shape.batched(count), 1, 0, 256, DataType::U8),
                 Tensor::random({count}, 2, 0, 2, DataType::I32));
    data.inputs[0].pictures = transform;
    return data;
}

Dataset streamed(Dataset data) {
    data.inputs[0] = data.inputs[0].as_stream();
    return data;
}

/// Trains a network whose first output is its input, to show what training sees.
class Window {
public:
    Window(const Dataset& data, Index batch_size)
        : network_(graph_for(data.inputs[0].values.shape.without_first()), execution()),
          forward_(network_),
          backward_(network_, forward_, {.loss = {{"scores", CrossEntropy{}}}, .optimizer = Adam{}}),
          feed_(forward_, make_resident(data, device()), data.size(),
                {.batch_size = batch_size, .loss = backward_.loss(), .backward = &backward_}) {}

    /// Each sample of a pass from position `first` on.
    std::vector<Values> pass(const std::vector<std::int32_t>& order, std::uint64_t seed, Index first = 0) {
        std::vector<Values> seen;
        for (feed_.start(order, seed, first); !feed_.done();) {
            const Index count = feed_.step();
            const TensorView batch = forward_.output();
            for (Index i = 0; i < count; ++i) seen.push_back(batch.slice(i, 1).to_vector<float>());
        }
        return seen;
    }

private:
    static Graph graph_for(const Shape& shape) {
        Graph graph;
        graph.input("image", shape);
        graph.add(Flatten{}, {}, "seen");
        graph.add(Dense{.units = 2}, {}, "scores");
        graph.set_outputs({"seen", "scores"});
        return graph;
    }

    Network network_;
    ForwardPropagation forward_;
    BackPropagation backward_;
    Feed feed_;
};

/// Pads by reflection, crops and mirrors, as torchvision's RandomCrop and RandomHorizontalFlip do.
Values cropped(const TensorView& picture, Index top, Index left, bool mirrored) {
    const Index height = picture.shape[1];
    const Index width = picture.shape[2];
    const auto reflect = [](Index i, Index size) { return size - 1 - std::abs(size - 1 - std::abs(i)); };
    Values values;
    for (Index row = 0; row < height; ++row)
        for (Index column = 0; column < width; ++column) {
            const Index from = reflect(left + (mirrored ? width - 1 - column : column), width);
            for (Index channel = 0; channel < 3; ++channel)
                values.push_back(
                    picture.values<std::uint8_t>()[(reflect(top + row, height) * width + from) * 3 + channel]);
        }
    return values;
}

}  // namespace

TEST_CASE("Pictures are normalised by channel, and not augmented outside training", "[device]") {
    const Shape shape = GENERATE(Shape{5, 7, 3}, Shape{64, 48, 3});
    const PictureTransform transform{.mean = {0.4, 0.5, 0.6}, .deviation = {0.2, 0.25, 0.5}, .flip = true, .crop = 0.5};
    Dataset data = pictures(5, shape, transform);
    data.inputs[0].scale = 1.0 / 255;

    std::vector<double> expected = data.inputs[0].values.to_vector<double>();
    for (size_t i = 0; i < expected.size(); ++i)
        expected[i] = (expected[i] / 255 - transform.mean[i % 3]) / transform.deviation[i % 3];
    for (const Execution& where : all_executions()) {
        INFO(describe(where));
        const Tensor seen = predict(Network(shape, {Flatten{}}, where), data, 3);
        CHECK(relative_error(seen, Tensor::from(seen.shape, expected)) < tolerance(where.precision));
    }
}

TEST_CASE("Augmentation draws every crop and flip within its reach, and nothing else", "[device]") {
    constexpr Index count = 400;
    const Dataset data = pictures(count, {6, 8, 3}, {.flip = true, .crop = 0.25});
    const std::vector<Values> seen = Window(data, 64).pass(in_order(count), 7);

    std::set<std::tuple<Index, Index, bool>> drawn;
    Index explained = 0;
    for (Index sample = 0; sample < count; ++sample)
        for (Index top = -1; top <= 1; ++top)
            for (Index left = -2; left <= 2; ++left)
                for (const bool mirrored : {false, true}) {
                    if (seen[sample] != cropped(data.inputs[0].values.slice(sample, 1), top, left, mirrored)) continue;
                    drawn.emplace(top, left, mirrored);
                    ++explained;
                }
    CHECK(explained == count);
    CHECK(std::ssize(drawn) == Index{3} * 5 * 2);
}

TEST_CASE("A sample's augmentation depends on the seed alone, not on its batch or place", "[device]") {
    const Dataset data = pictures(20, {6, 8, 3}, {.flip = true, .crop = 0.25});
    Window window(data, 8);
    std::vector<std::int32_t> order = in_order(20);
    const std::vector<Values> seen = window.pass(order, 1);
    CHECK(window.pass(order, 2) != seen);
    CHECK(window.pass(order, 1, 8) == std::vector(seen.begin() + 8, seen.end()));
    CHECK_THROWS_WITH(window.pass(order, 1, 3), mentions("between batches"));

    std::ranges::reverse(order);
    CHECK(Window(data, 3).pass(order, 1) == std::vector(seen.rbegin(), seen.rend()));
}

TEST_CASE("Streamed data give the bits of resident data", "[device]") {
    // Several chunks, whatever the number of cores.
    Execution where = execution();
    where.threads = 2;
    const Dataset data = pictures(500, {64, 64, 3}, {.mean = 128.0, .deviation = 64.0, .flip = true, .crop = 0.1});
    const auto trained_on = [&](const Dataset& source) {
        Network network({64, 64, 3}, {Flatten{}, Dense{.units = 2}}, where);
        Trainer(network,
                {.loss = CrossEntropy{}, .optimizer = Adam{}, .batch_size = 12, .epochs = 2, .validation_split = 0.3})
            .fit(source);
        return predict(network, source, 7).to_vector<float>();
    };
    CHECK(trained_on(streamed(data)) == trained_on(data));

    std::vector<std::int32_t> order = in_order(data.size());
    shuffle(order, 3);
    CHECK((Window(streamed(data), 10).pass(order, 5, 130) == Window(data, 10).pass(order, 5, 130)));
}

TEST_CASE("One gather serves inputs of any type and width, streamed or not", "[device]") {
    // The widest makes enough packs for each thread of a GPU to take several.
    const Index width = GENERATE(1, 6, 40'001, 160'000);
    Graph graph;
    graph.input("bytes", {width});
    graph.input("halves", {3});
    graph.input("floats", {width});
    for (const char* input : {"bytes", "halves", "floats"}) graph.add(Flatten{}, {input}, input + std::string("_seen"));
    graph.set_outputs({"bytes_seen", "halves_seen", "floats_seen"});

    Dataset stored;
    for (const auto& [size, type] : {std::pair(width, DataType::U8), {3, DataType::F16}, {width, DataType::F32}})
        stored.inputs.push_back({Tensor::copy_of(Tensor::random({31, size}, 1, 0, 256, DataType::U8), type)});
    for (const Dataset& data : {stored, streamed(stored)}) {
        const NamedTensors seen = predict_all(Network(graph, execution()), data, 29);
        for (size_t i = 0; i < seen.size(); ++i)
            CHECK((seen[i].tensor.to_vector<float>() == stored.inputs[i].values.to_vector<float>()));
    }
}

TEST_CASE("A stream reports the first sample that cannot be read", "[device]") {
    Dataset data;
    data.inputs = {Dataset::Input::streamed({1000, 4096}, DataType::F32, [](Index sample, const TensorView& values) {
        if (sample >= 700) fail("sample {} is lost", sample);
        std::ranges::fill(values.values<float>(), 1);
    })};
    CHECK_THROWS_WITH(predict(Network({4096}, {Dense{.units = 1}}, execution()), data, 16), "sample 700 is lost");
}

TEST_CASE("A transform must suit its pictures") {
    const Network network({4, 4, 3}, {Flatten{}}, execution());
    CHECK_THROWS_WITH(pictures(2, {4, 4, 3}, {.mean = {0, 1}}).check(network), mentions("each of the 3 channel"));
    CHECK_THROWS_WITH(pictures(2, {4, 4, 3}, {.deviation = 0.0}).check(network), mentions("deviation of 0"));
    CHECK_THROWS_WITH(pictures(2, {4, 4, 3}, {.crop = 1}).check(network), mentions("'crop'"));

    Dataset floats(Tensor::zeros({2, 4, 4, 3}));
    floats.inputs[0].pictures.emplace();
    CHECK_THROWS_WITH(floats.check(network), mentions("uint8"));
}

}  // namespace lamina::test
