#include <lamina/cuda/nccl/nccl_collective.h>
#include <lamina/cuda/runtime/cuda_backend.h>
#include <lamina/cuda/runtime/cuda_context.h>
#include <lamina/framework/core/fail.h>
#include <lamina/framework/core/registry.h>
#include <lamina/framework/ranks/collective.h>
#include <lamina/framework/ranks/ranks.h>

#include <nccl.h>

#include <algorithm>
#include <array>
#include <bit>
#include <condition_variable>
#include <cstdlib>
#include <iostream>
#include <mutex>
#include <thread>

namespace lamina::cuda {
namespace {

constexpr SharedLibrary nccl_library{LAMINA_NCCL};
LAMINA_IMPORT(nccl_library, ncclAllReduce);
LAMINA_IMPORT(nccl_library, ncclCommAbort);
LAMINA_IMPORT(nccl_library, ncclCommDestroy);
LAMINA_IMPORT(nccl_library, ncclCommGetAsyncError);
LAMINA_IMPORT(nccl_library, ncclCommInitRank);
LAMINA_IMPORT(nccl_library, ncclGetErrorString);
LAMINA_IMPORT(nccl_library, ncclGetLastError);
LAMINA_IMPORT(nccl_library, ncclGetUniqueId);
LAMINA_IMPORT(runtime_library, cudaGetDevice);

std::string nccl_failure(ncclResult_t status) {
    return fmt::format("NCCL failed: {}; {}", ncclGetErrorString(status), ncclGetLastError(nullptr));
}

void check_nccl(ncclResult_t status) {
    if (status != ncclSuccess) throw Error(nccl_failure(status));
}

void require_a_gpu_for_each(Ranks& ranks) {
    int device = 0;
    cudaDeviceProp properties{};
    check(cudaGetDevice(&device));
    check(cudaGetDeviceProperties(&properties, device));
    const auto ids = ranks.gather(std::bit_cast<std::array<char, sizeof properties.uuid>>(properties.uuid));
    for (auto id = ids.begin(); id != ids.end(); ++id)
        if (const auto same = std::find(ids.begin(), id, *id); same != id)
            fail("ranks {} and {} have the same GPU; start one rank for each GPU, or use the CPU", same - ids.begin(),
                 id - ids.begin());
}

Owned<ncclComm_t> connect(Ranks& ranks) {
    require_a_gpu_for_each(ranks);
    ncclUniqueId id{};
    ranks.on_first([&] { check_nccl(ncclGetUniqueId(&id)); });
    ncclComm_t made{};
    check_nccl(ncclCommInitRank(&made, ranks.count(), ranks.gather(id).front(), ranks.rank()));

    // Either may wait for the other ranks, but an orderly end also waits for sums that an error has left unmatched.
    return {made, [](ncclComm_t ended) {
                std::ignore = std::uncaught_exceptions() > 0 ? ncclCommAbort(ended) : ncclCommDestroy(ended);
            }};
}

/// It must outlive the graphs that its sums are captured in.
class NcclCollective final : public Collective {
public:
    NcclCollective(Ranks& ranks, const CudaContext& context)
        : context_(context),
          // Alone, NCCL queues nothing for a sum in place. The mean is the same number, and does take a kernel.
          operation_(ranks.count() == 1 ? ncclAvg : ncclSum),
          communicator_(connect(ranks)),
          watcher_([this, rank = ranks.rank()](const std::stop_token& stop) { watch(stop, rank); }) {}

    [[nodiscard]] std::string name() const override { return "NCCL sum"; }

    void sum(const TensorView& values, bool /*may_lag*/) override {
        if (values.type != DataType::F32) fail("ranks add up float32 on the GPU, not {}", to_string(values.type));
        const std::scoped_lock lock(calls_);
        check_nccl(ncclAllReduce(values.data, values.data, static_cast<size_t>(values.size()), ncclFloat32, operation_,
                                 communicator_.get(), context_.stream()));
    }

private:
    /// If the network fails, NCCL's kernels wait for ever, and the host with them. Only asking tells.
    void watch(const std::stop_token& stop, int rank) {
        std::unique_lock lock(calls_);
        std::condition_variable_any alarm;
        while (!alarm.wait_for(lock, stop, std::chrono::seconds(1), [&] { return stop.stop_requested(); })) {
            ncclResult_t state = ncclSuccess;
            const ncclResult_t status = ncclCommGetAsyncError(communicator_.get(), &state);
            if (status == ncclSuccess && (state == ncclSuccess || state == ncclInProgress)) continue;
            std::cerr << fmt::format("Error on rank {}: {}\n", rank,
                                     nccl_failure(status == ncclSuccess ? state : status));
            std::_Exit(EXIT_FAILURE);
        }
    }

    const CudaContext& context_;
    ncclRedOp_t operation_;
    Owned<ncclComm_t> communicator_;
    std::mutex calls_;  // NCCL allows one thread at a time in a communicator.
    std::jthread watcher_;
};

}  // namespace

void register_nccl() {
    Registry<CollectiveMaker>::instance().add(
        std::string(to_string(Device::Cuda)), {[](Ranks& ranks, Context& context) -> std::unique_ptr<Collective> {
            return std::make_unique<NcclCollective>(ranks, dynamic_cast<CudaContext&>(context));
        }});
}

}  // namespace lamina::cuda
