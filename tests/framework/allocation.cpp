#include <lamina/framework/workspace/feed.h>
#include <lamina/lamina.h>

#include "support/catch.h"
#include "support/device.h"

#include <cstdlib>
#include <new>

namespace {

thread_local long allocations = 0;

}  // namespace

// AddressSanitizer has its own of each form, and would not pass this one on to the next.
void* operator new(std::size_t bytes, const std::nothrow_t& /*tag*/) noexcept {
    ++allocations;
    return std::malloc(bytes == 0 ? 1 : bytes);
}

void* operator new(std::size_t bytes) {
    if (void* memory = operator new(bytes, std::nothrow)) return memory;
    throw std::bad_alloc();
}

void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t /*bytes*/) noexcept { std::free(memory); }

namespace lamina::test {

TEST_CASE("A step allocates nothing", "[device]") {
    Graph graph;
    const auto image = graph.input("image", {8, 8, 4});
    auto x = graph.add(Add{.activation = "relu"}, {graph.add(BatchNorm{}), image});
    x = graph.add(Conv2d{.filters = 8, .kernel = 3, .padding = 1});
    graph.add(Concat{}, {graph.add(Pool2d{}, x), graph.add(Pool2d{.method = PoolMethod::Average}, x)});
    graph.add(Dropout{});
    graph.add(GlobalPool{});
    graph.add(Dense{.units = 8});

    Network network(graph, execution());
    ForwardPropagation forward(network);
    BackPropagation backward(network, forward, {.loss = CrossEntropy{}, .optimizer = Adam{}});
    const Dataset data(Tensor::random({10, 8, 8, 4}, 1), Tensor::random({10}, 2, 0, 8, DataType::I64));
    Feed feed(forward, make_resident(data, device()), 10,
              {.batch_size = 4, .loss = backward.loss(), .backward = &backward});
    feed.start(in_order(10));

    const auto every_kind_of_step = [&] {
        const long before = allocations;
        for (feed.restart(); !feed.done();) feed.step();
        forward.propagate(data.inputs[0].values, Mode::Training);
        backward.compute_loss(data.targets);
        backward.propagate();
        backward.update();
        forward.predict(data.inputs[0].values);
        return allocations - before;
    };
    CHECK(every_kind_of_step() > 0);
    every_kind_of_step();  // Plans from before the arena grew are placed again.
    CHECK(every_kind_of_step() == 0);
}

TEST_CASE("After reserve, no prediction allocates, whatever its batch size", "[device]") {
    const Network network({6, 6, 4},
                          {Conv2d{.filters = 8, .kernel = 3}, BatchNorm{.activation = "tanh"}, Pool2d{}, Flatten{},
                           Dense{.units = 40}, Dense{.units = 4}},
                          execution());
    const Tensor x = Tensor::random({70, 6, 6, 4}, 1);
    std::vector<float> y(280);
    Predictor predictor(network);
    predictor.reserve(70);

    const long before = allocations;
    for (size_t samples = 1; samples <= 70; ++samples)
        predictor.predict(x.values<float>().first(samples * 144), std::span(y).first(samples * 4));
    CHECK(allocations == before);
}

}  // namespace lamina::test
