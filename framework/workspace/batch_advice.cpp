#include <lamina/framework/core/fail.h>
#include <lamina/framework/workspace/batch_advice.h>

#include <bit>

namespace lamina {
namespace {

/// The bytes of the plan's arena, if there is room for it and an eighth more.
std::optional<Index> arena_if_it_fits(ForwardPropagation& forward, const PlanRequest& request) try {
    const Index bytes = forward.plan(request).arena_bytes();
    std::ignore = Tensor::uninitialized({bytes + bytes / 8}, DataType::U8, forward.network().execution().device);
    return bytes;
} catch (const Error&) {
    return std::nullopt;
}

}  // namespace

void fail_with_batch_advice(ForwardPropagation& forward, const PlanRequest& request, const TooLarge& error) {
    const std::string_view cause = error.cause();
    const char* each = request.portion.whole > request.batch_size ? " on each rank" : "";
    PlanRequest smaller = request;
    for (size_t size = std::bit_floor<size_t>(request.batch_size - 1); size > 0; size /= 2) {
        smaller.batch_size = static_cast<Index>(size);
        if (const std::optional<Index> bytes = arena_if_it_fits(forward, smaller))
            fail("batches of {}{}: {}; a batch size of {}{} would fit, in {} MiB", request.batch_size, each, cause,
                 size, each, divide_up(*bytes, Index{1} << 20));
    }
    fail("batches of {}{}: {}; not even one sample fits, so use a smaller network or input", request.batch_size, each,
         cause);
}

}  // namespace lamina
