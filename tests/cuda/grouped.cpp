// Convolutions in small groups. Whole layers of them are checked in tests/operators.

#include <lamina/cuda/kernels/grouped/layout.h>
#include <lamina/framework/training/benchmark.h>
#include <lamina/lamina.h>
#include <lamina/operators/window/window.h>

#include "cuda/compiles.h"
#include "support/compare.h"

#include <algorithm>
#include <set>

namespace lamina::test {
namespace {

using cuda::GroupedAxis;
using Kind = LinearPass::Kind;

/// Tensors without memory. A GPU of one multiprocessor gives even few samples the tiles that a large batch gets.
struct GroupedProblem {
    GroupedProblem(DataType type, const Shape& image, Index groups, const Window& window, Index multiplier = 1)
        : sliding(window.over(image)),
          x{nullptr, image.batched(samples), type},
          y{nullptr, shape_of(sliding, &WindowAxis::output, image.back() * multiplier).batched(samples), type},
          w{nullptr, shape_of(sliding, &WindowAxis::size, image.back() / groups).batched(y.columns()), type} {}

    [[nodiscard]] std::optional<cuda::GroupedPass> pass(Kind kind) const {
        return cuda::lay_out_groups({kind, &x, &w, &y}, sliding, {.multiprocessors = 1});
    }

    /// Calls `action` with the places in x, w and y of each product.
    template <class Action>
    void for_each_product(const Action& action) const {
        const Index members = w.columns();
        const Index filters = y.columns() * members / x.columns();
        const auto has = [](const WindowAxis& axis, int input) { return input >= 0 && input < axis.input; };
        const unsigned pixels = sliding.output_pixel(1, {});
        for (unsigned pixel = 0; pixel < y.rows(); ++pixel)
            for (int tap = 0; tap < sliding.taps(); ++tap) {
                const WindowCell cell =
                    sliding.input_at(WindowCell::numbered(pixel % pixels, sliding.rows.output, sliding.columns.output),
                                     sliding.tap(tap));
                if (!has(sliding.planes, cell.plane) || !has(sliding.rows, cell.row) ||
                    !has(sliding.columns, cell.column))
                    continue;
                const Index first = sliding.input_pixel(pixel / pixels, cell) * x.columns();
                for (Index filter = 0; filter < y.columns(); ++filter)
                    for (Index member = 0; member < members; ++member)
                        action(first + filter / filters * members + member,
                               (filter * sliding.taps() + tap) * members + member, pixel * y.columns() + filter);
            }
    }

    static constexpr Index samples = 24;
    WindowGeometry sliding;
    TensorView x, y, w;
};

std::vector<GroupedProblem> problems_of_large_tiles(DataType type) {
    return {
        {type, {29, 27, 40}, 40, {.size = 3, .padding = 1}},
        {type, {28, 31, 36}, 36, {.size = 5, .stride = 2, .padding = 2}},
        {type, {14, 14, 70}, 70, {.size = 7, .padding = 3}},
        {type, {20, 22, 8}, 8, {.size = 19, .padding = 9}},
        {type, {23, 33, 24}, 24, {.size = 3, .padding = 2, .dilation = {2, 3}}},
        {type, {200, 48}, 48, {.size = 31, .padding = 15, .rank = 1}},
        {type, {5, 9, 14, 16}, 16, {.size = 3, .stride = {2, 1, 1}, .padding = 1, .rank = 3}, 2},
        {type, {15, 16, 44}, 22, {.size = 3, .padding = 1}},
        {type, {14, 14, 48}, 3, {.size = 3, .padding = 1}},
    };
}

SweepProgram storing_and_summing(TensorRef result, TensorRef totals) {
    Sweep sweep = Sweep::over(*result);
    sweep.store(result, Symbol::element(result));
    sweep.store_channels(totals, sum(Symbol::element(result)));
    return SweepProgram(sweep);
}

Tensor sum_of_rows(const TensorView& matrix, Index columns) {
    const std::vector<double> values = matrix.to_vector<double>();
    std::vector<double> sums(columns);
    for (size_t i = 0; i < values.size(); ++i) sums[i % columns] += values[i];
    return Tensor::from({columns}, sums);
}

void check_pass(GroupedProblem problem, Kind kind) {
    const std::array views{&problem.y, &problem.x, &problem.w};  // In the order of the kinds that write them.
    const auto own = static_cast<size_t>(kind);
    std::array<Tensor, 3> tensors;
    std::array<std::vector<double>, 3> values;
    for (size_t i = 0; i < views.size(); ++i) {
        const Tensor drawn = Tensor::random(views[i]->shape, i + 1, -1, 1, views[i]->type);
        values[i] = i == own ? std::vector<double>(drawn.size()) : drawn.to_vector<double>();
        *views[i] = tensors[i] = Tensor::copy_of(drawn, drawn.type, Device::Cuda);
    }
    problem.for_each_product([&](Index x, Index w, Index y) {
        const std::array terms{&values[0][y], &values[1][x], &values[2][w]};
        *terms[own] += *terms[(own + 1) % 3] * *terms[(own + 2) % 3];
    });

    const cuda::GroupedPass pass = problem.pass(kind).value();
    const bool is_gradient = kind == Kind::Gradient;
    const Index columns = views[own]->columns();
    const Tensor sums =
        Tensor::zeros(is_gradient ? Shape{pass.grid.y, problem.w.size()} : Shape{columns}, DataType::F32, Device::Cuda);
    const cuda::CudaContext context({.device = Device::Cuda}, Queue::Thread);
    const auto run =
        is_gradient ? pass.run_gradient(&sums, context) : pass.run(storing_and_summing(views[own], &sums), context);
    run();
    synchronize(Device::Cuda);

    const Tensor expected = Tensor::from(views[own]->shape, values[own]);
    if (is_gradient) {
        CHECK(relative_error(sum_of_rows(sums, expected.size()).reshaped(expected.shape), expected) <=
              tolerance(Precision::Fp32));
        return;
    }
    const Precision precision = problem.x.type == DataType::F32 ? Precision::Fp32 : Precision::Bf16;
    CHECK(relative_error(tensors[own], expected) <= tolerance(precision));
    CHECK(relative_error(sums, sum_of_rows(tensors[own], columns)) <= tolerance(Precision::Fp32));
}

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
    const cuda::GroupedPass pass = problem.pass(is_depthwise ? Kind::InputDelta : Kind::Forward).value();
    check_compiles(pass.source(storing_and_summing(pass.pass.result(), &totals)));
    check_compiles(problem.pass(Kind::Gradient).value().gradient_source());
}

TEST_CASE("The large tiles of grouped convolutions follow the definition", "[device][gpu]") {
    const DataType type = GENERATE(DataType::F32, DataType::BF16);
    for (const GroupedProblem& problem : problems_of_large_tiles(type))
        for (const Kind kind : {Kind::Forward, Kind::InputDelta, Kind::Gradient}) {
            INFO(to_string(problem.x.shape) << " in " << to_string(type) << ", pass " << static_cast<int>(kind));
            check_pass(problem, kind);
        }
}

TEST_CASE("The problems of large tiles reach each kind of layout of a grouped convolution") {
    std::vector<cuda::GroupedLayout> layouts;
    for (const GroupedProblem& problem : problems_of_large_tiles(DataType::BF16))
        for (const Kind kind : {Kind::Forward, Kind::InputDelta, Kind::Gradient})
            layouts.push_back(problem.pass(kind).value().layout);
    const auto any = [&](const auto& test) { return std::ranges::any_of(layouts, test); };
    CHECK(any([](const auto& l) { return !l.unrolls_rows; }));
    CHECK(any([](const auto& l) { return !l.keeps_weights() && l.turns() > 1; }));
    CHECK(any([](const auto& l) { return l.resident_blocks == 3; }));
    CHECK(any([](const auto& l) { return l.rows.parts() * l.columns.parts() > 1; }));
    CHECK(any([](const auto& l) { return l.columns.spacing() > 1 && l.columns.length > 1; }));
    CHECK(any([](const auto& l) { return l.lanes > l.group_results && l.members > 1; }));
    CHECK(any([](const auto& l) { return l.packs() * l.parts() % l.block_columns != 0; }));
}

TEST_CASE("A grouped convolution whose tile would not fit a thread has no layout") {
    const GroupedProblem patches(DataType::F32, {64, 64, 8}, 8, {.size = 16, .stride = 16});
    CHECK(patches.pass(Kind::Forward).has_value());
    CHECK(!patches.pass(Kind::InputDelta).has_value());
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
