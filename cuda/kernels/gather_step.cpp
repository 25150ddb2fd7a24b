#include <lamina/cuda/kernels/kernels.h>
#include <lamina/cuda/kernels/sources.h>
#include <lamina/cuda/runtime/launch.h>
#include <lamina/framework/core/fail.h>

namespace lamina::cuda {

KernelSource gather_source(DataType stored, DataType batch, Index lanes) {
    return {"#include <lamina/cuda/device/gather.cuh>",
            fmt::format("gather<{}, {}, {}>", device_name(stored), device_name(batch), lanes)};
}

Step make_gather_step(const CudaContext& context, const Gather& gather) {
    const TensorView& batch = *gather.batch;
    const Index width = batch.shape.without_first().size();
    const Index lanes = lanes_for(batch.type, width);
    const Index packs = batch.size() / lanes;
    const Launch launch{.kernel = load_kernel(gather_source(gather.samples.type, batch.type, lanes)),
                        .grid = {divide_up(packs, block_size)},
                        .arguments = {gather.samples.data, gather.order.data, gather.position.data, gather.batch,
                                      static_cast<float>(gather.scale), narrow(width / lanes), narrow(packs)}};
    return {.run = launch.on(context)};
}

}  // namespace lamina::cuda
