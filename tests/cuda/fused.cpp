// The fused kernels of convolutional networks and classifiers. Their results are checked in tests/operators.

#include <lamina/cuda/kernels/direct_pass.h>
#include <lamina/cuda/kernels/kernels.h>
#include <lamina/cuda/kernels/narrow_product.h>
#include <lamina/framework/training/benchmark.h>
#include <lamina/lamina.h>
#include <lamina/operators/window/window.h>

#include "cuda/compiles.h"

namespace lamina::test {
namespace {

using cuda::Pooling;
using Kind = LinearPass::Kind;

cuda::Gpu smallest_gpu() { return {.multiprocessors = 20, .most_shared_bytes = 99 << 10}; }

/// Tensors without memory for a convolution, a bias and a ReLU, and a pooling.
struct Block {
    Block(DataType type, const Shape& image, Index filters, const Window& window, const Window& pool)
        : sliding(window.over(image)),
          pooling(pool.over(shape_of(sliding, &WindowAxis::output, filters))),
          x{nullptr, image.batched(128), type},
          w{nullptr, shape_of(sliding, &WindowAxis::size, image.back()).batched(filters), type},
          y{nullptr, shape_of(sliding, &WindowAxis::output, filters).batched(128), type},
          pooled{nullptr, shape_of(pooling, &WindowAxis::output, filters).batched(128), type},
          winners{nullptr, pooled.shape, DataType::U8},
          bias{nullptr, {std::max(filters, image.back())}, DataType::F32} {}

    [[nodiscard]] Pooling maximum() const { return {pooling, {}, &y, &pooled, &winners}; }
    [[nodiscard]] Pooling input() const { return Pooling::none(&x, sliding.rows.input, sliding.columns.input); }
    [[nodiscard]] Pooling output() const { return Pooling::none(&y, sliding.rows.output, sliding.columns.output); }

    [[nodiscard]] Symbol activated() const {
        const Symbol biased = Symbol::element(&y) + Symbol::channel(&bias);
        return where(biased < 0, 0, biased);
    }

    [[nodiscard]] cuda::DirectPass pass(Kind kind, const Pooling& from, const Pooling& to) const {
        const bool is_back = kind == Kind::InputDelta;
        const cuda::PatchLayout problem{.rows = {sliding.rows, to.geometry.rows},
                                        .columns = {sliding.columns, to.geometry.columns},
                                        .channels = static_cast<int>((is_back ? y : x).columns()),
                                        .filters = static_cast<int>((is_back ? x : y).columns()),
                                        .lanes = static_cast<int>(16 / size_of(x.type))};
        return {cuda::DirectTiling::choose(problem, kind, x.shape[0], smallest_gpu()).value(), kind, from, &w, is_back};
    }

    /// Stores a tensor and, if asked, its sums.
    [[nodiscard]] SweepProgram storing(TensorRef tensor, bool sums) const {
        Sweep sweep = Sweep::over(*tensor);
        sweep.store(tensor, Symbol::element(tensor));
        if (sums) sweep.store_channels(&bias, sum(Symbol::element(tensor)));
        return SweepProgram(sweep);
    }

    WindowGeometry sliding;
    WindowGeometry pooling;
    TensorView x, w, y, pooled, winners, bias;
};

}  // namespace

TEST_CASE("A small convolutional classifier gets the fused kernels", "[device][gpu]") {
    Network network({28, 28, 3},
                    {Conv2d{.filters = 13, .kernel = 5, .stride = 2}, BatchNorm{.activation = "relu"}, Pool2d{},
                     Conv2d{.filters = 32, .kernel = 3, .activation = "gelu"}, Pool2d{}, Flatten{}, Dense{.units = 7}},
                    {.device = Device::Cuda, .precision = Precision::Bf16});
    std::string kernels;
    for (const auto& step : report_training(network, {.loss = CrossEntropy{}, .optimizer = Sgd{}}).steps)
        kernels += step.kernel + '\n';

    for (const char* kernel : {"batch_norm + relu + max pool", "direct convolution + bias + gelu + max pool",
                               "narrow product + cross_entropy", "direct convolution, input delta"})
        CHECK_THAT(kernels, mentions(kernel));
    CHECK_THAT(kernels, !mentions("cuDNN"));
}

TEST_CASE("A narrow last layer leaves much arithmetic to the tensor cores", "[device][gpu]") {
    const Execution bf16{.device = Device::Cuda, .precision = Precision::Bf16};
    const auto is_narrow = [&](Index units, Index batch_size) {
        Network network({2048}, {BatchNorm{}, Dense{.units = units}}, bf16);
        return std::ranges::any_of(
            report_training(network, {.loss = CrossEntropy{}, .optimizer = Sgd{}, .batch_size = batch_size}).steps,
            [](const auto& step) { return step.kernel.starts_with("narrow product"); });
    };
    CHECK(is_narrow(10, 256));
    CHECK(is_narrow(2, 16384));
    CHECK(is_narrow(10, 4096) != cuda::has_own_product(bf16));
}

TEST_CASE("The direct convolutions compile") {
    const bool folds = GENERATE(false, true);
    const Block b(folds ? DataType::BF16 : DataType::F32, {7, 9, folds ? 3 : 8}, folds ? 16 : 5,
                  {.size = 3, .padding = 1}, {.size = 2, .stride = 2});
    const Pooling maximum = b.maximum();
    check_compiles(
        b.pass(Kind::Forward, b.input(), maximum).source(maximum.after(b.activated()), b.storing(&b.pooled, false)));
    check_compiles(b.pass(Kind::Gradient, b.input(), b.output()).gradient_source(folds ? b.output() : maximum));
    check_compiles(b.pass(Kind::InputDelta, maximum, b.input())
                       .source(b.input().after(Symbol::element(&b.x)), b.storing(&b.x, true)));
}

TEST_CASE("A direct convolution's tiles fit the GPU or there are none") {
    const Block stem(DataType::F32, {224, 224, 3}, 64, {.size = 7, .stride = 2, .padding = 3},
                     {.size = 3, .stride = 2});
    for (const Kind kind : {Kind::Forward, Kind::Gradient}) {
        const cuda::DirectTiling tiling = stem.pass(kind, stem.input(), stem.output()).tiling;
        CHECK(tiling.layout.folded);
        CHECK(tiling.shared_bytes <= smallest_gpu().most_shared_bytes);
    }
    const Block deep(DataType::BF16, {7, 7, 2048}, 64, {.size = 3}, {});
    CHECK_THROWS_AS(deep.pass(Kind::Forward, deep.input(), deep.output()), std::bad_optional_access);
}

TEST_CASE("Pooled chains compile") {
    const Block b(DataType::F16, {9, 9, 3}, 24, {}, {.size = 3, .stride = 2, .padding = 1});
    Pooling pooling = b.maximum();
    pooling.rule.method = GENERATE(PoolMethod::Max, PoolMethod::Average);
    check_compiles(cuda::composed_source(pooling.after(b.activated()), b.storing(&b.pooled, false)));
    check_compiles(cuda::composed_source(pooling.reversed(), b.storing(&b.y, true)));
}

TEST_CASE("Narrow products and cross-entropy compile") {
    const TensorView x{nullptr, {128, 1024}, DataType::BF16};
    const TensorView w{nullptr, {2, 1024}, DataType::BF16};
    const TensorView y{nullptr, {128, 2}, DataType::BF16};
    const TensorView labels{nullptr, {128}, DataType::I32};
    const TensorView terms{nullptr, {128}, DataType::F32};
    const TensorView bias{nullptr, {1024}, DataType::F32};
    const cuda::CrossEntropyPass loss{&y, &labels, {&terms, &terms}, &y, 0.5};
    check_compiles(loss.source());

    Sweep biasing = Sweep::over(y);
    biasing.store(&y, Symbol::element(&y) + Symbol::channel(&bias));
    check_compiles(cuda::narrow_product_source({Kind::Forward, &x, &w, &y}, SweepProgram(biasing), loss));
    check_compiles(cuda::narrow_product_source({Kind::Forward, &x, &w, &y}, SweepProgram(biasing), std::nullopt));

    Sweep summing = Sweep::over(x);
    summing.store(&x, Symbol::element(&x));
    summing.store_channels(&bias, sum(Symbol::element(&x)));
    check_compiles(
        cuda::composed_source(cuda::narrow_delta({Kind::InputDelta, &x, &w, &y}, &x, &w), SweepProgram(summing)));
}

}  // namespace lamina::test
