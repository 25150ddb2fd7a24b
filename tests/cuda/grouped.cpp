// Convolutions in small groups. Their results are checked in tests/operators.

#include <lamina/cuda/kernels/grouped/layout.h>
#include <lamina/framework/training/benchmark.h>
#include <lamina/lamina.h>
#include <lamina/operators/window/window.h>

#include "cuda/compiles.h"

#include <set>

namespace lamina::test {
namespace {

using cuda::GroupedAxis;

/// Tensors without memory.
struct GroupedProblem {
    GroupedProblem(DataType type, const Shape& image, Index groups, const Window& window)
        : sliding(window.over(image)),
          x{nullptr, image.batched(64), type},
          w{nullptr, shape_of(sliding, &WindowAxis::size, image.back() / groups).batched(image.back()), type},
          y{nullptr, shape_of(sliding, &WindowAxis::output, image.back()).batched(64), type} {}

    [[nodiscard]] std::optional<cuda::GroupedPass> pass(LinearPass::Kind kind) const {
        return cuda::lay_out_groups({kind, &x, &w, &y}, sliding, {.multiprocessors = 20});
    }

    WindowGeometry sliding;
    TensorView x, w, y;
};

/// An input, an output and the tap between them.
using Joint = std::array<int, 3>;

std::multiset<Joint> joints_of(const WindowAxis& window) {
    std::multiset<Joint> joints;
    for (int o = 0; o < window.output; ++o)
        for (int tap = window.taps(o).begin; tap < window.taps(o).end; ++tap)
            joints.insert({window.start(o) + tap * window.dilation, o, tap});
    return joints;
}

/// With only the tests of bounds that the GPU makes.
std::multiset<Joint> joints_of(const GroupedAxis& axis) {
    std::multiset<Joint> joints;
    for (int tile = 0; tile < axis.tiles(); ++tile)
        for (int r = 0; r < axis.length; ++r)
            for (int s = 0; s < axis.reach(); ++s) {
                const int result = axis.first_result(tile) + r * axis.spacing();
                const int source = axis.first_source(tile) + s * axis.spacing();
                if (axis.tap(r, s) >= 0 && axis.has_result(result, r) && axis.has_source(source, s))
                    joints.insert(axis.is_reversed ? Joint{result, source, axis.tap(r, s)}
                                                   : Joint{source, result, axis.tap(r, s)});
            }
    return joints;
}

}  // namespace

TEST_CASE("The tiles of a grouped convolution join each input and output once") {
    const Index size = GENERATE(1, 2, 5);
    const Index stride = GENERATE(1, 2, 3);
    const Index dilation = GENERATE(1, 2, 3);
    const Index padding = GENERATE(0, 1, 7);
    const WindowAxis window = Window{size, stride, padding, dilation, false, 1}.over({17, 1}).columns;
    for (const int length : {1, 2, 7}) {
        CHECK(joints_of({window, false, length, window.size}) == joints_of(window));
        CHECK(joints_of({window, true, length * window.stride, window.size}) == joints_of(window));
    }
}

TEST_CASE("The grouped convolutions compile") {
    const bool is_depthwise = GENERATE(false, true);
    const GroupedProblem problem(is_depthwise ? DataType::BF16 : DataType::F32, {9, 8, 24}, is_depthwise ? 24 : 4,
                                 {.size = 3, .stride = is_depthwise ? 2 : 1, .padding = 1});
    const TensorView totals{nullptr, {24}, DataType::F32};
    const cuda::GroupedPass pass =
        problem.pass(is_depthwise ? LinearPass::Kind::InputDelta : LinearPass::Kind::Forward).value();
    const TensorRef result = pass.pass.result();
    Sweep summing = Sweep::over(*result);
    summing.store(result, Symbol::element(result));
    summing.store_channels(&totals, sum(Symbol::element(result)));
    check_compiles(pass.source(SweepProgram(summing)));
    check_compiles(problem.pass(LinearPass::Kind::Gradient).value().gradient_source());
}

TEST_CASE("A grouped convolution whose tile would not fit a thread has no layout") {
    const GroupedProblem patches(DataType::F32, {64, 64, 8}, 8, {.size = 16, .stride = 16});
    CHECK(patches.pass(LinearPass::Kind::Forward).has_value());
    CHECK(!patches.pass(LinearPass::Kind::InputDelta).has_value());
}

TEST_CASE("A depthwise convolution takes its batch norms as epilogues", "[device][gpu]") {
    const BatchNorm norm{.activation = "relu6"};
    Network network({14, 14, 32}, {norm, Conv2d{.filters = 32, .kernel = 3, .groups = 32, .bias = false}, norm},
                    {.device = Device::Cuda, .precision = Precision::Bf16});
    std::string kernels;
    for (const auto& step : report_training(network, {.loss = MeanSquaredError{}, .optimizer = Sgd{}}).steps)
        kernels += step.kernel + '\n';

    CHECK_THAT(kernels, mentions("grouped convolution + batch_norm statistics"));
    CHECK_THAT(kernels, mentions("grouped convolution, input delta + batch_norm"));
    CHECK_THAT(kernels, !mentions("cuDNN"));
}

}  // namespace lamina::test
