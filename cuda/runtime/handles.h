#pragma once

// Return codes and owners for the CUDA libraries.

#include <lamina/cuda/runtime/imports.h>
#include <lamina/framework/core/error.h>

#include <memory>
#include <source_location>
#include <tuple>

namespace lamina::cuda {

/// A library's answer that it has no way to compute something.
class Unsupported : public Error {
public:
    using Error::Error;
};

void check(cudaError_t status, std::source_location where = std::source_location::current());
void check(cublasStatus_t status, std::source_location where = std::source_location::current());
void check(cudnnStatus_t status, std::source_location where = std::source_location::current());

/// Releases a handle exactly once, when its last copy ends.
template <class Handle>
using Owned = std::shared_ptr<std::remove_pointer_t<Handle>>;

/// Owns what `create(&handle)` makes.
template <class Handle, class Status, class Create>
Owned<Handle> own(Status (*destroy)(Handle), const Create& create,
                  std::source_location where = std::source_location::current()) {
    Handle handle{};
    check(create(&handle), where);
    // A destructor can do nothing about a failure, which the next call that is checked reports.
    return {handle, [destroy](Handle ended) { std::ignore = destroy(ended); }};
}

}  // namespace lamina::cuda
