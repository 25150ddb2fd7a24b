// Hopper's product kernel, as far as it can be checked with no GPU. tests/operators/product_cases.cpp runs it.

#include <lamina/cuda/kernels/product/layout.h>
#include <lamina/cuda/kernels/product/repack.h>
#include <lamina/cuda/kernels/product/source.h>
#include <lamina/cuda/kernels/product/walk.h>

#include "cuda/compiles.h"

#include <set>

namespace lamina::test {
namespace {

constexpr Index multiprocessors = 132;

cuda::ProductWalk plain_walk(unsigned rows, unsigned columns, unsigned lines) {
    cuda::ProductWalk walk{.rows = rows, .columns = columns, .lines = lines, .is_plain = true};
    walk.first_tap[1] = 1;
    return walk;
}

}  // namespace

TEST_CASE("Every layout of a product fits the GPU, and compiles") {
    const TensorView half{nullptr, {6, 256}, DataType::BF16};
    const TensorView wide{nullptr, {6, 256}, DataType::F32};
    std::set<std::tuple<unsigned, unsigned, unsigned>> compiled;
    for (const unsigned rows : {1, 200, 8192, 800'000})
        for (const unsigned columns : {2, 64, 1000, 50'000})
            for (const unsigned lines : {1, 9, 500}) {
                const TensorRef result = compiled.size() % 3 == 0 ? &wide : &half;
                const Index lanes = cuda::lanes_for(result->type, columns);
                const auto [tiling, ring, grid, shared_bytes] = cuda::choose_layout(
                    plain_walk(rows, columns, lines), size_of(result->type), {lanes, 1, 1, 2}, multiprocessors);
                INFO(rows << " by " << columns << " by " << lines);
                CHECK(ring.stages >= 2);
                CHECK((shared_bytes + 1024) * tiling.resident <= Index{228} << 10);
                CHECK(grid.x * tiling.width >= columns);
                if (!compiled.emplace(tiling.slabs, tiling.width, tiling.splits).second) continue;

                const TensorView other = *result;
                Sweep sweep = Sweep::over(*result);
                sweep.store(&other, Symbol::element(result) * Symbol::element(&other));
                sweep.store_channels(&wide, sum(Symbol::element(result)));
                const bool transposed = result == &half && compiled.size() % 2 == 0;
                check_compiles(
                    cuda::product_source(tiling, transposed, transposed, SweepProgram(sweep), {lanes, result}), {90});
            }
    CHECK(compiled.size() == 6);
    check_compiles(cuda::widen_rows_source(DataType::BF16, 4));
    check_compiles(cuda::trim_source(DataType::BF16));
    check_compiles(cuda::swap_ends_source(DataType::F32));
}

TEST_CASE("A convolution drops the taps that only meet padding, and a strided one's input delta has phases") {
    const WindowAxis axis{.input = 2, .size = 3, .stride = 2, .before = 1, .after = 1, .output = 1};
    const TensorView x{nullptr, {5, 2, 2, 64}, DataType::BF16};
    const TensorView y{nullptr, {5, 1, 1, 128}, DataType::BF16};
    const auto walk_of = [&](LinearPass::Kind kind) {
        return cuda::as_implicit_product({kind, &x, nullptr, &y}, {.rows = axis, .columns = axis}).value().walk;
    };

    const cuda::ProductWalk forward = walk_of(LinearPass::Kind::Forward);
    CHECK(forward.rows == 5);
    CHECK(forward.phases() == 1);
    CHECK(forward.steps() == 4);
    CHECK(forward.taps[0].number == 4);

    const cuda::ProductWalk backward = walk_of(LinearPass::Kind::InputDelta);
    CHECK(backward.phases() == 4);
    CHECK(backward.steps_before(1) == 2);
    CHECK(backward.taps[3].number == 8);
}

}  // namespace lamina::test
