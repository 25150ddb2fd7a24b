#include <lamina/cuda/kernels/rearrangements.h>
#include <lamina/cuda/runtime/launch.h>
#include <lamina/framework/core/fail.h>
#include <lamina/framework/core/registry.h>
#include <lamina/operators/rearrangement/byte_swap.h>

#include <bit>

namespace lamina::cuda {
namespace {

void run(const ByteSwap& swap) {
    // A power of two divides them all if it divides their union.
    const Index word =
        lanes_for(DataType::U8, std::bit_cast<Index>(swap.a) | std::bit_cast<Index>(swap.b) | swap.bytes | swap.pitch);
    const auto in_words = [&](Index bytes) { return static_cast<long long>(bytes / word); };
    const Index total = swap.count * swap.bytes;
    const Launch launch{.kernel = load_kernel(swap_source(word)),
                        .grid = {divide_up(total / word, block_size)},
                        .arguments = {swap.a, swap.b, in_words(swap.bytes), in_words(swap.pitch), in_words(total)}};
    launch.on(CudaContext({.device = Device::Cuda}, Queue::Thread))();
}

}  // namespace

KernelSource swap_source(Index word_bytes) {
    return {"#include <lamina/cuda/device/swap.cuh>", fmt::format("swap_runs<{}>", word_bytes)};
}

void register_byte_swap() { Registry<ByteSwapKernel>::instance().add(std::string(to_string(Device::Cuda)), {run}); }

}  // namespace lamina::cuda
