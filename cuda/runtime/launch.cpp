#include <lamina/cuda/runtime/cuda_backend.h>
#include <lamina/cuda/runtime/launch.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <numeric>

namespace lamina::cuda {
namespace {

constexpr size_t widest_member = 8;

void pad(std::vector<std::byte>& bytes, size_t alignment) {
    bytes.resize((bytes.size() + alignment - 1) / alignment * alignment);
}

// They are kept on the stack, since each function on tensors makes a launch.
struct Attributes {
    explicit Attributes(const Launch& launch) {
        if (launch.cluster.count() > 1)
            add(cudaLaunchAttributeClusterDimension).clusterDim = {narrow(launch.cluster.x), narrow(launch.cluster.y),
                                                                   narrow(launch.cluster.z)};
        if (launch.starts_early && gpu().architecture >= hopper)
            add(cudaLaunchAttributeProgrammaticStreamSerialization).programmaticStreamSerializationAllowed = 1;
        if (launch.is_cooperative) add(cudaLaunchAttributeCooperative).cooperative = 1;
    }

    cudaLaunchAttributeValue& add(cudaLaunchAttributeID id) {
        list.at(count).id = id;
        return list[count++].val;
    }

    std::array<cudaLaunchAttribute, 3> list{};
    unsigned count = 0;
};

// Sizes beyond the portable ones must be allowed first. The limit is the GPU's, since launches share a kernel.
void allow_sizes(const Launch& launch) {
    constexpr Index portable_cluster = 8;
    if (launch.shared_bytes > 0) {
        cudaFuncAttributes kernel{};
        check(cudaFuncGetAttributes(&kernel, launch.kernel));
        check(cudaFuncSetAttribute(launch.kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                   gpu().most_shared_bytes - static_cast<int>(kernel.sharedSizeBytes)));
    }
    if (launch.cluster.count() > portable_cluster)
        check(cudaFuncSetAttribute(launch.kernel, cudaFuncAttributeNonPortableClusterSizeAllowed, 1));
}

}  // namespace

Argument::Argument(TensorRef tensor) : bytes([tensor] { return bytes_of(tensor ? tensor->data : nullptr); }) {}
Argument::Argument(void* address) : bytes(by_value(address)) {}
Argument::Argument(unsigned number) : bytes(by_value(number)) {}
Argument::Argument(long long number) : bytes(by_value(number)) {}
Argument::Argument(float number) : bytes(by_value(number)) {}

LateBytes struct_of(std::vector<Argument> members) {
    return [members = std::move(members)] {
        std::vector<std::byte> bytes;
        for (const Argument& member : members) {
            const std::vector<std::byte> value = member.bytes();
            pad(bytes, std::min(value.size(), widest_member));
            bytes.insert(bytes.end(), value.begin(), value.end());
        }
        pad(bytes, widest_member);
        return bytes;
    };
}

void Launch::enqueue(void** addresses, cudaStream_t stream) const {
    const auto dimensions = [](Extent size) { return dim3(narrow(size.x), narrow(size.y), narrow(size.z)); };
    Attributes attributes(*this);
    const cudaLaunchConfig_t configuration{.gridDim = dimensions(grid),
                                           .blockDim = dimensions(block),
                                           .dynamicSmemBytes = static_cast<size_t>(shared_bytes),
                                           .stream = stream,
                                           .attrs = attributes.list.data(),
                                           .numAttrs = attributes.count};
    check(cudaLaunchKernelExC(&configuration, kernel, addresses));
}

std::function<void()> Launch::on(const CudaContext& context) const {
    allow_sizes(*this);
    return [launch = *this, stream = context.stream()] {
        std::vector<std::vector<std::byte>> values(launch.arguments.size());
        std::vector<void*> addresses(values.size());
        for (size_t i = 0; i < values.size(); ++i) addresses[i] = (values[i] = launch.arguments[i].bytes()).data();
        launch.enqueue(addresses.data(), stream);
    };
}

std::function<void()> Launch::once_compiled(const KernelSource& source, const CudaContext& context) const {
    return [launch = *this, source, code = start_compiling(source), &context, run = std::function<void()>()]() mutable {
        if (!run) {
            launch.kernel = load_kernel(source);
            run = launch.on(context);
        }
        run();
    };
}

Index lanes_for(DataType type, Index extent) { return std::gcd(16 / size_of(type), extent); }

}  // namespace lamina::cuda
