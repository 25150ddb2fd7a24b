#include <lamina/cuda/runtime/launch.h>

#include <numeric>

namespace lamina::cuda {

std::function<void()> Launch::on(const CudaContext& context) const {
    return [launch = *this, stream = context.stream()] {
        std::vector<Argument> values = launch.arguments;
        std::vector<void*> addresses;
        for (Argument& value : values) {
            if (const TensorRef* tensor = std::get_if<TensorRef>(&value)) value = *tensor ? (*tensor)->data : nullptr;
            std::visit([&](auto& held) { addresses.push_back(static_cast<void*>(&held)); }, value);
        }
        const auto dimensions = [](Extent extent) { return dim3(narrow(extent.x), narrow(extent.y)); };
        check(cudaLaunchKernel(launch.kernel, dimensions(launch.grid), dimensions(launch.block), addresses.data(), 0,
                               stream));
    };
}

Index lanes_for(DataType type, Index extent) { return std::gcd(16 / size_of(type), extent); }

}  // namespace lamina::cuda
