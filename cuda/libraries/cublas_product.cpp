#include <lamina/cuda/libraries/libraries.h>
#include <lamina/cuda/libraries/linear_passes.h>
#include <lamina/cuda/runtime/cuda_context.h>
#include <lamina/framework/core/fail.h>
#include <lamina/operators/linear/linear_kernel.h>

#include <array>

namespace lamina::cuda {
namespace {

/// cuBLASLt is column-major, where the same memory holds each matrix's transpose. So it computes cᵀ = bᵀ aᵀ.
class Product {
public:
    Product(CudaContext& context, const MatrixProduct& product)
        : handle_(context.cublas()),
          stream_(context.stream()),
          a_(layout(product.a, product.a_stride())),
          b_(layout(product.b, product.b_stride())),
          c_(layout(product.c, product.columns)) {
        const bool tf32 = context.execution().precision == Precision::Tf32;
        operation_ = own(cublasLtMatmulDescDestroy, [&](cublasLtMatmulDesc_t* made) {
            return cublasLtMatmulDescCreate(made, tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F, CUDA_R_32F);
        });
        transpose(CUBLASLT_MATMUL_DESC_TRANSA, product.b_transposed);
        transpose(CUBLASLT_MATMUL_DESC_TRANSB, product.a_transposed);
    }

    [[nodiscard]] std::vector<Candidate> candidates() const {
        const auto preference = own(cublasLtMatmulPreferenceDestroy, cublasLtMatmulPreferenceCreate);
        const auto prefer = [&](cublasLtMatmulPreferenceAttributes_t attribute, auto value) {
            check(cublasLtMatmulPreferenceSetAttribute(preference.get(), attribute, &value, sizeof value));
        };
        prefer(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, std::uint64_t{64} << 20U);
        // The other ways to split a product add its parts in the type of the output.
        prefer(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, std::uint32_t{CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE});

        std::array<cublasLtMatmulHeuristicResult_t, 10> results{};
        int count = 0;
        check(cublasLtMatmulAlgoGetHeuristic(handle_, operation_.get(), b_.get(), a_.get(), c_.get(), c_.get(),
                                             preference.get(), results.size(), results.data(), &count));
        std::vector<Candidate> found;
        for (const auto& result : std::span(results).first(count))
            if (result.state == CUBLAS_STATUS_SUCCESS) found.emplace_back([call = call_with(result)] { return call; });
        return found;
    }

private:
    static Owned<cublasLtMatrixLayout_t> layout(TensorRef matrix, Index stride) {
        cudaDataType type = CUDA_R_32F;
        if (matrix->type == DataType::BF16) type = CUDA_R_16BF;
        if (matrix->type == DataType::F16) type = CUDA_R_16F;
        return own(cublasLtMatrixLayoutDestroy, [&](cublasLtMatrixLayout_t* made) {
            return cublasLtMatrixLayoutCreate(made, type, stride, matrix->size() / stride, stride);
        });
    }

    void transpose(cublasLtMatmulDescAttributes_t operand, bool transposed) const {
        const cublasOperation_t value = transposed ? CUBLAS_OP_T : CUBLAS_OP_N;
        check(cublasLtMatmulDescSetAttribute(operation_.get(), operand, &value, sizeof value));
    }

    [[nodiscard]] LibraryCall call_with(const cublasLtMatmulHeuristicResult_t& choice) const {
        return {static_cast<Index>(choice.workspaceSize),
                [*this, choice](std::span<void* const> operands, void* workspace) {
                    const float one = 1;
                    const float zero = 0;
                    check(cublasLtMatmul(handle_, operation_.get(), &one, operands[1], b_.get(), operands[0], a_.get(),
                                         &zero, operands[2], c_.get(), operands[2], c_.get(), &choice.algo, workspace,
                                         choice.workspaceSize, stream_));
                }};
    }

    cublasLtHandle_t handle_;
    cudaStream_t stream_;
    Owned<cublasLtMatrixLayout_t> a_;
    Owned<cublasLtMatrixLayout_t> b_;
    Owned<cublasLtMatrixLayout_t> c_;
    Owned<cublasLtMatmulDesc_t> operation_;
};

class ProductKernel final : public LinearKernel {
public:
    using LinearKernel::LinearKernel;

    static bool supports(const Match& match) { return match.first().as<LinearOp>().is_product(); }

protected:
    void plan_pass(PlanBuilder& plan, const LinearPass& pass) override { plan_cublas_pass(plan, pass); }
};

}  // namespace

LibraryProblem cublas_problem(CudaContext& context, const MatrixProduct& product) {
    return {.key = fmt::format("cuBLASLt {} {} {}x{}x{} {} {}", cublasLtGetVersion(),
                               to_string(context.execution().precision), product.rows, product.columns, product.depth,
                               product.a_transposed, product.b_transposed),
            .operands = {product.a, product.b, product.c},
            .worth_timing = true,
            .candidates = [&context, product] { return Product(context, product).candidates(); }};
}

void plan_cublas_pass(PlanBuilder& plan, const LinearPass& pass) {
    add_call(plan, LinearKernel::step_for(pass, "cuBLASLt product"),
             cublas_problem(CudaContext::of(plan), pass.as_product()));
}

void register_cublas_product() {
    register_kernel<ProductKernel>("cuBLASLt product", Device::Cuda, Origin::Library, {one<LinearOp>()});
}

}  // namespace lamina::cuda
