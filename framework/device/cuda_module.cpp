#include <lamina/framework/core/fail.h>
#include <lamina/framework/core/spelling.h>
#include <lamina/framework/device/backend.h>
#include <lamina/framework/device/context.h>
#include <lamina/framework/device/loaded_module.h>

#include <algorithm>
#include <bit>
#include <numeric>

namespace lamina {
namespace {

using Entry = LoadedModule::Entry;

void require_on_gpu(const TensorView& tensor) {
    if (tensor.device != Device::Cuda) fail("a kernel's tensors must be on the GPU; move them with Tensor::copy_of");
}

std::vector<std::string> names_in(const LoadedModule& module) {
    std::vector<std::string> names(module.entries().size());
    std::ranges::transform(module.entries(), names.begin(), &Entry::name);
    std::ranges::sort(names);
    return names;
}

const Entry& checked_entry(const LoadedModule& module, std::string_view kernel, const LaunchShape& shape,
                           const std::vector<KernelArgument>& arguments) {
    const auto entry = std::ranges::find(module.entries(), kernel, &Entry::name);
    if (entry == module.entries().end()) throw Error(unknown_name_message("kernel", kernel, names_in(module)));
    if (std::ranges::count(module.entries(), kernel, &Entry::name) > 1)
        fail("several kernels are named {}; give each a name of its own", kernel);

    const std::vector<size_t>& wanted = entry->parameter_bytes;
    if (arguments.size() != wanted.size())
        fail("the kernel {} takes {} arguments, not {}", kernel, wanted.size(), arguments.size());
    for (size_t i = 0; i < wanted.size(); ++i)
        if (arguments[i].bytes() != wanted[i])
            fail("argument {} of the kernel {} must have {} bytes, not {}; cast it to the parameter's type", i + 1,
                 kernel, wanted[i], arguments[i].bytes());

    const auto fits = [](Index size) { return size >= 0 && size <= max_elements; };
    if (!std::ranges::all_of(shape.blocks, fits) || !std::ranges::all_of(shape.threads, fits) ||
        !fits(shape.shared_bytes) || shape.threads[0] == 0)
        fail("the kernel {} cannot be launched with a negative or huge size, or without threads", kernel);
    constexpr double most_threads = 1024;
    if (std::accumulate(shape.threads.begin(), shape.threads.end(), 1.0, [](double product, Index side) {
            return product * static_cast<double>(std::max<Index>(side, 1));
        }) > most_threads)
        fail("the kernel {} cannot be launched with more than {} threads in a block", kernel, most_threads);
    return *entry;
}

std::vector<const void*> addresses_of(const std::vector<KernelArgument>& arguments) {
    std::vector<const void*> addresses(arguments.size());
    std::ranges::transform(arguments, addresses.begin(), &KernelArgument::address);
    return addresses;
}

}  // namespace

KernelArgument::KernelArgument(const TensorView& tensor) : value_(std::bit_cast<std::uintptr_t>(tensor.data)) {
    require_on_gpu(tensor);
}

KernelArgument::KernelArgument(TensorRef tensor) : tensor_(tensor) {
    if (tensor) require_on_gpu(*tensor);
}

CudaModule::CudaModule(const std::string& source) : module_(Backend::of(Device::Cuda).load_module(source)) {}

std::vector<std::string> CudaModule::kernels() const { return names_in(*module_); }

void CudaModule::launch(std::string_view kernel, const LaunchShape& shape,
                        const std::vector<KernelArgument>& arguments) const {
    std::vector<const void*> addresses = addresses_of(arguments);
    module_->launch(checked_entry(*module_, kernel, shape, arguments), shape, addresses, nullptr);
}

std::function<void()> CudaModule::step(Context& context, std::string_view kernel, const LaunchShape& shape,
                                       std::vector<KernelArgument> arguments) const {
    if (context.execution().device != Device::Cuda) fail("the kernel {} cannot be a step of a plan on the CPU", kernel);
    const Entry& entry = checked_entry(*module_, kernel, shape, arguments);

    // The addresses point into the arguments, which must therefore stay where they are when the step is copied.
    const auto held = std::make_shared<const std::vector<KernelArgument>>(std::move(arguments));
    return [module = module_, &entry, shape, held, addresses = addresses_of(*held), &context]() mutable {
        module->launch(entry, shape, addresses, &context);
    };
}

}  // namespace lamina
