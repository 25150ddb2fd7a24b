// Descriptors are released exactly once. cuDNN makes them without a GPU, and this program stands between it and Lamina.

#include <lamina/cuda/libraries/cudnn_operation.h>

#include "support/catch.h"

#include <dlfcn.h>

#include <algorithm>
#include <map>

namespace lamina::test {
namespace {

/// While it lives, notes each descriptor that is made and released on this thread.
struct Ledger {
    explicit Ledger(int failing = -1) : failing(failing) { current = this; }
    ~Ledger() { current = nullptr; }
    Ledger(const Ledger&) = delete;
    Ledger& operator=(const Ledger&) = delete;

    [[nodiscard]] bool is_settled() const {
        return std::ranges::all_of(unreleased, [](const auto& entry) { return entry.second == 0; });
    }

    static inline thread_local Ledger* current = nullptr;
    int failing;  ///< The number of the creation that is to fail.
    int made = 0;
    std::map<cudnnBackendDescriptor_t, int> unreleased;
};

template <class Function>
Function* in_cudnn(Function& /*like*/, const char* name) {
    return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

/// Four descriptors: the operation, the pooling, x and y.
cuda::CudnnOperation describe_pooling(const TensorView& x, const TensorView& y) {
    cuda::CudnnOperation operation(CUDNN_BACKEND_OPERATION_RESAMPLE_FWD_DESCRIPTOR);
    const std::vector<cudnnFraction_t> two(2, {2, 1});
    const std::vector<cudnnFraction_t> none(2, {0, 1});
    cuda::Descriptor pooling(CUDNN_BACKEND_RESAMPLE_DESCRIPTOR);
    pooling.set(CUDNN_ATTR_RESAMPLE_MODE, CUDNN_TYPE_RESAMPLE_MODE, CUDNN_RESAMPLE_AVGPOOL_EXCLUDE_PADDING)
        .set(CUDNN_ATTR_RESAMPLE_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT)
        .set(CUDNN_ATTR_RESAMPLE_SPATIAL_DIMS, CUDNN_TYPE_INT64, std::int64_t{2})
        .set(CUDNN_ATTR_RESAMPLE_WINDOW_DIMS, CUDNN_TYPE_FRACTION, two)
        .set(CUDNN_ATTR_RESAMPLE_STRIDES, CUDNN_TYPE_FRACTION, two)
        .set(CUDNN_ATTR_RESAMPLE_PRE_PADDINGS, CUDNN_TYPE_FRACTION, none)
        .set(CUDNN_ATTR_RESAMPLE_POST_PADDINGS, CUDNN_TYPE_FRACTION, none)
        .finalize();
    operation.set(CUDNN_ATTR_OPERATION_RESAMPLE_FWD_DESC, pooling)
        .reads(CUDNN_ATTR_OPERATION_RESAMPLE_FWD_XDESC, &x, x.shape)
        .writes(CUDNN_ATTR_OPERATION_RESAMPLE_FWD_YDESC, &y, y.shape);
    return operation;
}

const TensorView image{nullptr, {2, 4, 4, 8}};
const TensorView pooled{nullptr, {2, 2, 2, 8}};

}  // namespace

TEST_CASE("Descriptors are released once, with their last owner") {
    const Ledger ledger;
    std::vector copies(3, describe_pooling(image, pooled));
    copies.pop_back();
    CHECK(ledger.made == 4);
    for (const auto& [descriptor, count] : ledger.unreleased) CHECK(count == 1);
    copies.clear();
    CHECK(ledger.is_settled());
}

TEST_CASE("Just the descriptors that were made are released when the next cannot be") {
    const Ledger ledger(GENERATE(0, 1, 2, 3));
    CHECK_THROWS_WITH(describe_pooling(image, pooled), mentions("ALLOCATION_FAILED"));
    CHECK(ledger.made == ledger.failing);
    CHECK(ledger.is_settled());
}

TEST_CASE("Descriptors are released when cuDNN refuses what one of them says") {
    const Ledger ledger;
    // The last tensor is for a role that a pooling lacks.
    CHECK_THROWS_WITH(describe_pooling(image, pooled).reads(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W, &image),
                      mentions("cuDNN failed"));
    CHECK(ledger.made == 5);
    CHECK(ledger.is_settled());
}

}  // namespace lamina::test

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name): cuDNN's names.

cudnnStatus_t cudnnBackendCreateDescriptor(cudnnBackendDescriptorType_t type, cudnnBackendDescriptor_t* descriptor) {
    using namespace lamina::test;
    Ledger* const ledger = Ledger::current;
    if (ledger && ledger->made == ledger->failing) return CUDNN_STATUS_INTERNAL_ERROR_HOST_ALLOCATION_FAILED;
    const cudnnStatus_t status = in_cudnn(cudnnBackendCreateDescriptor, __func__)(type, descriptor);
    if (ledger && status == CUDNN_STATUS_SUCCESS) {
        ++ledger->made;
        ++ledger->unreleased[*descriptor];
    }
    return status;
}

cudnnStatus_t cudnnBackendDestroyDescriptor(cudnnBackendDescriptor_t descriptor) {
    using namespace lamina::test;
    // A second release stays in the ledger, and is kept from cuDNN.
    if (Ledger::current && --Ledger::current->unreleased[descriptor] < 0) return CUDNN_STATUS_BAD_PARAM;
    return in_cudnn(cudnnBackendDestroyDescriptor, __func__)(descriptor);
}

// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
