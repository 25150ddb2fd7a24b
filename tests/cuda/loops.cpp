#include <lamina/cuda/kernels/loop_launch.h>
#include <lamina/cuda/runtime/user_module.h>

#include "cuda/compiles.h"

namespace lamina::test {
namespace {

using strided::Fold;
using strided::Formula;

void check_loop(const strided::Loop& loop) {
    const cuda::LoopLaunch launch(loop, 132);
    for (const cuda::LoopLaunch::Pass& pass : launch.passes()) check_compiles(cuda::loop_source(pass.variant));
}

}  // namespace

TEST_CASE("The kernels of loops compile") {
    const TensorView halves{nullptr, {4096, 64}, DataType::BF16};
    const TensorView floats{nullptr, {64, 4096}};
    const TensorView row{nullptr, {64}, DataType::F16};
    const TensorView longs{nullptr, {4096, 1}, DataType::I64};

    check_loop({Formula::Normal, &halves, {}});
    check_loop({Formula::UniformWhole, &longs, {}});
    check_loop({Formula::Max, &halves, {&row, &longs}, {.beta = 1}});
    check_loop({Formula::Copy, &floats, {strided::Operand(&halves).permuted(std::array<size_t, 2>{1, 0})}});
    strided::Loop both_deltas{Formula::WinnersShare, &row, {&row, &halves, &halves}, {}, Fold::Sum};
    both_deltas.mirror_into(&halves);
    check_loop(both_deltas);
    check_loop({Formula::Copy, &longs, {&halves}, {}, Fold::ArgMax});
}

TEST_CASE("Up to four small maps of one kind share a launch") {
    const TensorView small{nullptr, {64, 64}};
    const TensorView large{nullptr, {4096, 4096}};
    const auto copy_of = [](const TensorView& x) { return cuda::LoopLaunch({Formula::Copy, &x, {&x}}, 132); };

    cuda::LoopLaunch launch = copy_of(small);
    CHECK(!launch.join(copy_of(large)));
    CHECK(!launch.join({{Formula::Sqrt, &small, {&small}}, 132}));
    for (int count = 2; count <= 5; ++count) CHECK(launch.join(copy_of(small)) == (count <= 4));
    check_compiles(cuda::loop_source(launch.passes().front().variant));
}

TEST_CASE("A divisor divides") {
    for (const unsigned divisor : {1U, 2U, 3U, 7U, 641U, 65537U, 0x7fffffffU})
        for (const unsigned number : {0U, divisor - 1, divisor, 1234567U, 0x7fffffffU})
            CHECK(cuda::Divisor(divisor).quotient_of(number) == number / divisor);
}

TEST_CASE("The user's source follows the preamble and keeps its line numbers") {
    check_compiles(cuda::user_source("__global__ void f(BFloat16* x) { x[thread_index()] = BFloat16(1.0f); }"));
    CHECK_THROWS_WITH(cuda::compile(cuda::user_source("\nmistake"), 90), mentions("source(2)"));
}

}  // namespace lamina::test
