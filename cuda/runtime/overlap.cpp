#include <lamina/cuda/runtime/overlap.h>
#include <lamina/framework/core/fail.h>
#include <lamina/framework/schedule/ordering.h>

#include <algorithm>

// CUDA 13 gave these calls the plain names.
#if CUDART_VERSION < 13000
#define cudaStreamGetCaptureInfo cudaStreamGetCaptureInfo_v3
#define cudaStreamUpdateCaptureDependencies cudaStreamUpdateCaptureDependencies_v2
#endif

namespace lamina::cuda {
namespace {

LAMINA_IMPORT(runtime_library, cudaStreamGetCaptureInfo);
LAMINA_IMPORT(runtime_library, cudaStreamUpdateCaptureDependencies);

using Nodes = std::vector<cudaGraphNode_t>;

/// What the next captured work would depend on.
Nodes last_nodes(cudaStream_t stream) {
    cudaStreamCaptureStatus status{};
    const cudaGraphNode_t* nodes = nullptr;
    const cudaGraphEdgeData* edges = nullptr;
    size_t count = 0;
    check(cudaStreamGetCaptureInfo(stream, &status, nullptr, nullptr, &nodes, &edges, &count));
    return {nodes, nodes + count};
}

void continue_from(cudaStream_t stream, Nodes nodes) {
    std::ranges::sort(nodes);
    nodes.erase(std::ranges::unique(nodes).begin(), nodes.end());
    check(cudaStreamUpdateCaptureDependencies(stream, nodes.data(), nullptr, nodes.size(),
                                              cudaStreamSetCaptureDependencies));
}

}  // namespace

void capture_overlapping(cudaStream_t stream, std::span<const Step> steps) {
    const std::vector<std::vector<size_t>> predecessors = find_predecessors(steps);
    std::vector<Nodes> ends(steps.size());
    Nodes all_ends;
    for (size_t i = 0; i < steps.size(); ++i) {
        Nodes awaited;
        for (const size_t earlier : predecessors[i])
            awaited.insert(awaited.end(), ends[earlier].begin(), ends[earlier].end());
        continue_from(stream, awaited);
        within(describe(steps[i]), steps[i].run);
        ends[i] = last_nodes(stream);
        all_ends.insert(all_ends.end(), ends[i].begin(), ends[i].end());
    }
    // A capture may end only when the stream has joined every branch.
    continue_from(stream, all_ends);
}

}  // namespace lamina::cuda
