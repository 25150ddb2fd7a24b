#include <lamina/cuda/kernels/group_norm_kernel.h>
#include <lamina/cuda/kernels/rearrangements.h>
#include <lamina/operators/rearrangement/resize_op.h>
#include <lamina/operators/rearrangement/tiling_ops.h>

#include "cuda/compiles.h"

namespace lamina::test {

TEST_CASE("The rearranging kernels compile") {
    const auto check = [](IndexMapOp&& op, DataType type) {
        op.set_input_shapes({{9, 6, 8}});
        check_compiles(cuda::index_map_source(op.map(), type, 2));
        check_compiles(cuda::index_map_source(op.map().transposed(), type, 1));
    };
    check(ResizeOp({.size = {40, 7}, .method = ResizeMethod::Bilinear}), DataType::BF16);
    check(ShapeToBatchOp(3, 2), DataType::F32);
    for (const Index word : {1, 16}) check_compiles(cuda::swap_source(word));
}

TEST_CASE("The kernels of group norm compile") {
    GroupNormOp op(3);
    op.set_input_shapes({{50, 50, 24}});
    for (const char* kernel :
         {"sum<Forward<Norm>>", "total<Forward<Norm>>", "finish<Forward<Norm>>", "sum<Backward<Norm>>",
          "total<Backward<Norm>>", "finish<Backward<Norm>>", "gradients<Norm>"})
        check_compiles(cuda::group_norm_source(std::string("group_norm_") + kernel, op, DataType::F16, 80));
    for (const char* pass : {"<Forward<Norm>>", "<Backward<Norm>>"})
        check_compiles(cuda::group_norm_source(std::string("group_norm_resident") + pass, op, DataType::F16, 90), {90});
}

}  // namespace lamina::test
