#include <lamina/cuda/runtime/disk_cache.h>
#include <lamina/lamina.h>

#include "support/catch.h"
#include "support/compare.h"
#include "support/device.h"
#include "support/temporary_folder.h"

#include <cstdlib>
#include <filesystem>
#include <set>

namespace lamina::test {

TEST_CASE("The disk cache returns what it was given or nothing") {
    const TemporaryFolder folder;
    const std::filesystem::path cache = folder / "cache";
    REQUIRE(setenv("LAMINA_CACHE", cache.c_str(), 1) == 0);

    const std::string value("a\0b", 3);
    CHECK(!cuda::read_cache("key"));
    cuda::write_cache("key", value);
    CHECK(cuda::read_cache("key") == value);

    for (const auto& file : std::filesystem::directory_iterator(cache))
        std::filesystem::resize_file(file, file.file_size() - 1);
    CHECK(!cuda::read_cache("key"));
    REQUIRE(unsetenv("LAMINA_CACHE") == 0);
}

TEST_CASE("Lamina's kernels are the default and cuDNN's run on request", "[device][gpu]") {
    const Precision precision = GENERATE(Precision::Tf32, Precision::Bf16);
    const auto kernels_of = [&](Kernels kernels) {
        Network network({8, 8, 32},
                        {BatchNorm{}, Pool2d{}, Pool2d{.method = PoolMethod::Average, .activation = "softmax"}},
                        {.device = Device::Cuda, .precision = precision, .kernels = kernels});
        std::multiset<std::string> names;
        for (const auto& step : report_training(network, {MeanSquaredError{}, Sgd{}}).steps) names.insert(step.kernel);
        return names;
    };
    const std::multiset<std::string> own = kernels_of(Kernels::Auto);
    CHECK(own.count("batch_norm + max pool") == 1);
    CHECK(std::ranges::none_of(own, [](const std::string& name) { return name.starts_with("cuDNN"); }));
    CHECK(own.count("average pool") == 2);

    const std::multiset<std::string> library = kernels_of(Kernels::Library);
    CHECK(library.count("cuDNN pool") == 4);
    CHECK(library.count("cuDNN batch norm") == 2);
    CHECK(library.count("cuDNN softmax") == 2);
}

TEST_CASE("Tuned algorithms and tensors on the GPU give the CPU's results", "[device][gpu]") {
    const Network on_host({16, 16, 8},
                          {Conv2d{.filters = 32, .kernel = 3, .activation = "tanh"}, Flatten{}, Dense{.units = 24}},
                          {.device = Device::Cpu});
    const Tensor input = Tensor::random({16, 16, 16, 8}, 1);
    const Tensor expected = predict(on_host, Dataset(input));
    for (const Precision precision : {Precision::Fp32, Precision::Tf32, Precision::Bf16}) {
        const Network network = on_host.to({.device = Device::Cuda, .precision = precision});
        ForwardPropagation forward(network);
        CHECK(relative_error(forward.predict(Tensor::copy_of(input, DataType::F32, Device::Cuda)), expected) <=
              tolerance(precision));
    }
}

TEST_CASE("destroy_cuda releases a workspace once and says so afterwards", "[device][gpu]") {
    Network network({4}, {Dense{.units = 2}}, execution());
    ForwardPropagation forward(network);
    BackPropagation backward(network, forward, {.optimizer = Adam{}});
    const Tensor input = Tensor::random({3, 4}, 1);
    forward.propagate(input, Mode::Training);

    backward.destroy_cuda();
    CHECK_THROWS_WITH(backward.propagate(Tensor::zeros({3, 2})), mentions("destroy_cuda"));
    const std::vector<float> before = forward.predict(input).to_vector<float>();
    forward.destroy_cuda();
    forward.destroy_cuda();
    CHECK_THROWS_WITH(forward.predict(input), mentions("destroy_cuda"));
    CHECK(ForwardPropagation(network).predict(input).to_vector<float>() == before);
}

// Takes nearly all of the GPU's memory, so it runs only when asked for by name.
TEST_CASE("Data that does not fit stays on the host", "[.][gpu][crowded]") {
    const Network network({1000}, {Dense{.units = 2}}, execution());
    const Dataset data(Tensor::random({150'000, 1000}, 1));
    const Tensor expected = predict(network, data);

    constexpr Index chunk = Index{512} << 20;
    std::vector<Tensor> ballast;
    const auto fill_memory = [&] {
        while (true) ballast.push_back(Tensor::uninitialized({chunk}, DataType::U8, Device::Cuda));
    };
    CHECK_THROWS_WITH(fill_memory(), mentions("out of GPU memory"));
    ballast.pop_back();
    CHECK(relative_error(predict(network, data), expected) == 0);
}

}  // namespace lamina::test
