// The CUDA code is compiled at run time. These cases compile all of it with no GPU, and allow no warning.

#include <lamina/cuda/kernels/sources.h>
#include <lamina/operators/pooling/pool_op.h>
#include <lamina/operators/pooling/unpool_op.h>

#include "cuda/compiles.h"

namespace lamina::test {
namespace {

Symbol every_operation(const Symbol& x, const Symbol& y) {
    const Symbol smooth = exp(x) + expm1(x) - log(y) * log1p(y) / sqrt(abs(-x)) + tanh(x) * erf(y);
    return where(x < y, smooth, where(x >= 2, x, y));
}

}  // namespace

TEST_CASE("The kernels compile") {
    const DataType type = GENERATE(DataType::F32, DataType::BF16);
    const Index lanes = 16 / size_of(type);

    for (const char* function : {"softmax_forward", "softmax_backward"})
        check_compiles(cuda::softmax_source(function, {nullptr, {3, type == DataType::F32 ? 5001 : 2000}, type}));
    for (const bool joins : {false, true}) check_compiles(cuda::concat_source(type, joins ? lanes : 1, joins));
}

TEST_CASE("The gather compiles") {
    const DataType type = GENERATE(DataType::F32, DataType::BF16);
    const TensorView batch{nullptr, {512, 64, 64, 3}, type};
    const TensorView labels{nullptr, {512}, DataType::I32};
    const auto stored = [&](DataType as) { return TensorView{nullptr, batch.shape, as}; };
    const PictureMap picture{.height = 64, .width = 64, .channels = 3, .row_reach = 2, .flips = true};

    Gather gather;
    gather.columns = {{.samples = stored(DataType::U8), .picture = picture, .is_streamed = true, .batch = &batch},
                      {.samples = stored(type == DataType::F32 ? DataType::I64 : type), .batch = &labels}};
    for (const DataType as : {DataType::U8, DataType::F16, DataType::F64})
        gather.columns.push_back({.samples = stored(as), .scale = 0.5, .batch = &batch});
    check_compiles(cuda::gather_source(gather));
}

TEST_CASE("The pooling kernels compile") {
    const PoolMethod method = GENERATE(PoolMethod::Max, PoolMethod::Average);
    const auto check_passes = [](const PoolBase& op, DataType type, Index splits) {
        check_compiles(cuda::pool_source("pool_reduce", op, type, splits));
        check_compiles(cuda::pool_source("pool_spread", op, type, 1));
    };

    PoolOp pool;
    pool.set(30, 31, 16, 3, 3, 2, 2, 1, 1, method);
    check_passes(pool, DataType::BF16, 1);
    pool.set(30, 31, 3, 20, 20, 2, 2, 1, 1, method);
    check_passes(pool, DataType::F32, 8);

    AdaptivePoolOp adaptive({.method = method, .nan = PoolNan::Ignore}, 3, 3);
    adaptive.set_input_shapes({{4, 5, 2, 8}});
    check_passes(adaptive, DataType::F16, 1);

    UnpoolOp unpool({method}, {.size = 3, .stride = 2, .rank = 1});
    unpool.set_input_shapes(std::vector<Shape>(method == PoolMethod::Max ? 2 : 1, {5, 4}));
    check_passes(unpool, DataType::F32, 1);
}

TEST_CASE("Sweeps compile") {
    const TensorView narrow{nullptr, {6, 16}, DataType::BF16};
    const TensorView wide{nullptr, {6, 16}, DataType::F32};
    const TensorView total{nullptr, {16}, DataType::F64};
    const TensorView counter{nullptr, {2}, DataType::I64};
    const Symbol value =
        every_operation(Symbol::element(&narrow), Symbol::random(&counter, 1) * Symbol::scalar(&total));

    Sweep counting;
    counting.increment(&counter, 1);
    check_compiles(cuda::sweep_source(SweepProgram(counting), 1));

    Sweep sweep = Sweep::over(narrow);
    sweep.store(&narrow, value);
    check_compiles(cuda::sweep_source(SweepProgram(sweep), 8));

    sweep.store(&wide, value + Symbol::channel(&wide));
    sweep.store_channels(&wide, sqrt(sum(value * value)));
    sweep.accumulate(&total, sum(value));
    sweep.increment(&counter, 1);
    check_compiles(cuda::sweep_source(SweepProgram(sweep), 8));
}

TEST_CASE("A compiler's error carries its log") {
    CHECK_THROWS_WITH(cuda::compile({"__global__ void broken() { missing_name; }", "broken"}, 80),
                      mentions("missing_name"));
}

}  // namespace lamina::test
