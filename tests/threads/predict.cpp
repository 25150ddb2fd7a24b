// A program of its own, so that ThreadSanitizer has little to build.

#include <lamina/lamina.h>

#include "support/catch.h"
#include "support/device.h"

#include <future>
#include <latch>

namespace lamina::test {

TEST_CASE("Eight threads predicting from one network agree with one", "[device]") {
    Graph graph;
    graph.input("image", {12, 12, 3});
    const auto stem = graph.add(Conv2d{.filters = 16, .kernel = 3, .padding = 1, .activation = "relu"});
    graph.add(Conv2d{.filters = 16, .kernel = 1});
    graph.add(Add{.activation = "gelu"}, {graph.add(BatchNorm{}), stem});
    graph.add(Pool2d{});
    graph.add(Dropout{});
    graph.add(Flatten{});
    graph.add(Dense{.units = 5, .activation = "softmax"});

#ifdef __SANITIZE_THREAD__
    // ThreadSanitizer cannot see the barriers inside the OpenMP runtime, so there each workspace has one thread.
    const int team = 1;
#else
    const int team = GENERATE(1, 2);
#endif
    Network network(graph, {.device = device(), .threads = team, .tune = false});

    // The workspace that trained the network goes on to serve one of the threads.
    ForwardPropagation trained(network);
    const BackPropagation backward(network, trained, {});
    trained.propagate(Tensor::random({4, 12, 12, 3}, 0), Mode::Training);

    constexpr int thread_count = 8;
    const auto predictions = [&](int thread) {
        ForwardPropagation own(network);
        ForwardPropagation& forward = thread == 0 ? trained : own;
        std::vector<std::vector<float>> results(12);
        for (size_t round = 0; round < results.size(); ++round) {
            const Index batch_size = 1 + (thread + static_cast<Index>(round)) % 3 * 8;
            results[round] = forward.predict(Tensor::random({batch_size, 12, 12, 3}, round * thread_count + thread))
                                 .to_vector<float>();
        }
        return results;
    };

    // The threads go first, so that they also make the first plans at once.
    std::latch start(thread_count);
    std::vector<std::shared_future<std::vector<std::vector<float>>>> together(thread_count);
    for (int thread = 0; thread < thread_count; ++thread)
        together[thread] = std::async(std::launch::async, [&, thread] {
            start.arrive_and_wait();
            return predictions(thread);
        });
    for (const auto& result : together) result.wait();
    for (int thread = 0; thread < thread_count; ++thread) CHECK(together[thread].get() == predictions(thread));
}

TEST_CASE("Threads predict from weights that were written through a view, and may read them meanwhile") {
    const Network network({40}, {Dense{.units = 30}}, {.device = Device::Cpu, .threads = 1});
    Operator& op = *network.layers()[0].operators()[0];
    const TensorView weight = op.parameter(0);
    const Tensor x = Tensor::random({2, 40}, 1);
    ForwardPropagation earlier(network);
    const std::vector<float> before = earlier.predict(x).to_vector<float>();

    weight.values<float>()[0] += 1;
    std::vector<std::future<std::vector<float>>> threads(4);
    for (auto& thread : threads)
        thread = std::async(std::launch::async, [&] {
            std::ignore = op.parameter(0);
            return ForwardPropagation(network).predict(x).to_vector<float>();
        });
    const std::vector<float> after = earlier.predict(x).to_vector<float>();
    CHECK(after != before);
    for (auto& thread : threads) CHECK(thread.get() == after);
}

TEST_CASE("Workspaces may end while other threads capture theirs", "[device][gpu]") {
    const Network network({6, 6, 16}, {Conv2d{.filters = 16, .kernel = 3}, Flatten{}, Dense{.units = 40}},
                          {.device = device(), .kernels = Kernels::Library, .tune = false});
    const Tensor x = Tensor::random({2, 6, 6, 16}, 1);
    const auto afresh = [&] { return ForwardPropagation(network).predict(x).to_vector<float>(); };
    const std::vector<float> expected = afresh();

    std::vector<std::future<bool>> threads(8);
    for (auto& thread : threads)
        thread = std::async(std::launch::async, [&] {
            bool agrees = true;
            for (int round = 0; round < 10; ++round) agrees = afresh() == expected && agrees;
            return agrees;
        });
    for (auto& thread : threads) CHECK(thread.get());
}

}  // namespace lamina::test
