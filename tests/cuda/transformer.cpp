#include <lamina/cuda/kernels/transformer/transformer.h>
#include <lamina/framework/formula/sweep_program.h>
#include <lamina/operators/normalization/layer_norm_op.h>
#include <lamina/operators/transformer/attention_op.h>

#include "cuda/compiles.h"

namespace lamina::test {
namespace {

using Pass = cuda::AttentionLaunch::Pass;

cuda::AttentionLaunch attention(Index head_size, Precision precision, Pass pass, int architecture) {
    AttentionOp op({.heads = 2, .key_heads = 1, .head_size = head_size, .causal = true, .dropout = 0.1});
    op.set_input_shapes({{100, 4 * head_size}, {1}});
    return {{op.map(100, false, true), precision, true}, pass, architecture, Index{227} << 10};
}

}  // namespace

TEST_CASE("The kernels of attention compile") {
    for (const Pass pass : {Pass::Forward, Pass::QueryDeltas, Pass::KeyDeltas}) {
        check_compiles(attention(64, Precision::Bf16, pass, 90).source(), {90});
        check_compiles(attention(12, Precision::Fp16, pass, 80).source(), {80});
        check_compiles(attention(5, Precision::Fp32, pass, 80).source(), {80});
    }
}

TEST_CASE("Attention takes the head sizes that the manual promises, and refuses wider ones") {
    for (const Pass pass : {Pass::Forward, Pass::QueryDeltas, Pass::KeyDeltas}) {
        CHECK_NOTHROW(attention(512, Precision::Fp32, pass, 90));
        CHECK_NOTHROW(attention(1024, Precision::Bf16, pass, 90));
        CHECK_THROWS_WITH(attention(2048, Precision::Bf16, pass, 90), mentions("smaller heads"));
    }
}

TEST_CASE("The kernels of layer norm, embeddings and positions compile") {
    LayerNormOp op;
    op.set_input_shapes({{7, 384}});
    const TensorView delta{nullptr, {7, 384}, DataType::BF16};
    const TensorView gradient{nullptr, {384}};
    Sweep epilogue = Sweep::over(delta);
    epilogue.store(&delta, tanh(Symbol::element(&delta)));
    epilogue.store_channels(&gradient, sum(Symbol::element(&delta)));

    check_compiles(cuda::layer_norm_source(op, delta.type));
    for (const cuda::KernelSource& source : cuda::layer_norm_delta_sources(op, &delta, SweepProgram(epilogue)))
        check_compiles(source);
    for (const char* function : {"embed", "sum_by_id", "add_positions", "turn_heads"})
        check_compiles(cuda::table_source(function, DataType::BF16, 24));
}

}  // namespace lamina::test
