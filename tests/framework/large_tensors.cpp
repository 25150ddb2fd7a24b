// The CPU writes results that outgrow its caches around them, by code that smaller tensors never reach.

#include <lamina/lamina.h>

#include "support/catch.h"

#include <cstring>

namespace lamina::test {
namespace {

constexpr Index samples = 25;
constexpr Execution cpu{.device = Device::Cpu};

Tensor batch_of(const Shape& sample, std::uint64_t seed) {
    Tensor batch = Tensor::uninitialized(sample.batched(samples), DataType::F32);
    fill_uniform(batch, seed, -1, 1);
    return batch;
}

/// The output, then the first input's delta.
std::array<Tensor, 2> both_passes(Function& function, const std::vector<TensorView>& inputs, const TensorView& delta) {
    const Tensor output = function(inputs, Mode::Training);
    std::vector<Tensor> deltas;
    deltas.reserve(inputs.size());
    for (const TensorView& input : inputs) deltas.push_back(Tensor::zeros_like(input));
    function.backward(delta, std::vector<TensorView>(deltas.begin(), deltas.end()));
    return {output, deltas.front()};
}

void check_against_single_samples(const LayerDefinition& layer, const std::vector<Shape>& shapes) {
    INFO(layer.settings.type());
    Function function(layer, shapes, cpu);
    std::vector<Tensor> inputs;
    inputs.reserve(shapes.size());
    for (const Shape& shape : shapes) inputs.push_back(batch_of(shape, inputs.size() + 1));
    const Tensor delta = batch_of(function.output_shape(1).without_first(), 0);
    const auto whole = both_passes(function, {inputs.begin(), inputs.end()}, delta);

    for (const Index sample : {Index{0}, samples / 2, samples - 1}) {
        std::vector<TensorView> one(inputs.begin(), inputs.end());
        for (TensorView& input : one) input = input.slice(sample, 1);
        const auto alone = both_passes(function, one, delta.slice(sample, 1));
        for (size_t i = 0; i < alone.size(); ++i)
            CHECK(std::memcmp(whole.at(i).slice(sample, 1).data, alone.at(i).data, alone.at(i).bytes()) == 0);
    }
}

}  // namespace

TEST_CASE("A batch that outgrows the caches gives what its samples give alone") {
    const Shape image{63, 65, 64};
    check_against_single_samples(Activation{"relu"}, {image});
    check_against_single_samples(Maximum{}, {image, image});
    check_against_single_samples(Multiply{}, {{127, 65, 64}, {64}});
    check_against_single_samples(Transpose{.axes = {1, 0, 2}}, {image});
    check_against_single_samples(Resize{.size = {64, 66}}, {image});
}

TEST_CASE("Averages spread over a batch that outgrows the caches as over its samples alone") {
    const Shape image{127, 64, 64};
    for (const bool ceil_mode : {false, true})
        check_against_single_samples(Pool2d{.method = PoolMethod::Average, .ceil_mode = ceil_mode}, {image});
    check_against_single_samples(GlobalPool{}, {{15, 16, 2128}});
}

TEST_CASE("Large tensors are joined and split band by band") {
    const Tensor a = batch_of({4001, 48}, 1);
    const Tensor b = batch_of({4001, 32}, 2);
    const Tensor joined = concatenated(std::array<TensorView, 2>{a, b});
    CHECK(joined.values<float>().back() == b.values<float>().back());

    const std::array parts{Tensor::zeros_like(a), Tensor::zeros_like(b)};
    split_to(std::array<TensorView, 2>{parts[0], parts[1]}, joined);
    CHECK(std::memcmp(parts[0].data, a.data, a.bytes()) == 0);
    CHECK(std::memcmp(parts[1].data, b.data, b.bytes()) == 0);
}

}  // namespace lamina::test
