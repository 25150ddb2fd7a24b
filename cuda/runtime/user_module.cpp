#include <lamina/cuda/runtime/cuda_backend.h>
#include <lamina/cuda/runtime/launch.h>
#include <lamina/cuda/runtime/user_module.h>
#include <lamina/framework/core/fail.h>

#include <cxxabi.h>

#include <algorithm>
#include <cstdlib>

namespace lamina::cuda {
namespace {

/// As in the source, such as "shift" or "shift<float>", without the result and the parameters.
std::string name_of(cudaKernel_t kernel) {
    const char* symbol = nullptr;
    check(cudaFuncGetName(&symbol, kernel));
    if (!std::string_view(symbol).starts_with("_Z")) return symbol;

    const std::unique_ptr<char, decltype(&std::free)> demangled(abi::__cxa_demangle(symbol, nullptr, nullptr, nullptr),
                                                                std::free);
    if (!demangled) return symbol;
    std::string_view name = demangled.get();
    if (constexpr std::string_view result = "void "; name.starts_with(result)) name.remove_prefix(result.size());
    for (int depth = 0; !name.empty() && (depth > 0 || name.back() == ')'); name.remove_suffix(1))
        depth += static_cast<int>(name.back() == ')') - static_cast<int>(name.back() == '(');
    return std::string(name);
}

// CUDA tells the size of each parameter but not how many there are. The PTX lists them: ".entry symbol(.param ...)".
std::vector<size_t> parameter_bytes_of(cudaKernel_t kernel, std::string_view ptx) {
    const char* symbol = nullptr;
    check(cudaFuncGetName(&symbol, kernel));
    const size_t entry = ptx.find(fmt::format(".entry {}(", symbol));
    if (entry == std::string_view::npos) fail("the compiler's output does not declare the kernel {}", symbol);
    const std::string_view list = ptx.substr(entry, ptx.find(')', entry) - entry);

    std::vector<size_t> sizes;
    for (size_t at = list.find(".param"); at != std::string_view::npos; at = list.find(".param", at + 1)) {
        size_t offset = 0;
        size_t bytes = 0;
        check(cudaFuncGetParamInfo(kernel, sizes.size(), &offset, &bytes));
        sizes.push_back(bytes);
    }
    return sizes;
}

dim3 dimensions(const std::array<Index, 3>& sizes) {
    return {narrow(sizes[0]), std::max(narrow(sizes[1]), 1U), std::max(narrow(sizes[2]), 1U)};
}

class UserModule final : public LoadedModule {
public:
    explicit UserModule(const std::string& source) : code_(compile(user_source(source), gpu().architecture)) {
        library_ = own(unload, [&](cudaLibrary_t* made) {
            return cudaLibraryLoadData(made, code_.machine_code.data(), nullptr, nullptr, 0, nullptr, nullptr, 0);
        });
        unsigned count = 0;
        check(cudaLibraryGetKernelCount(&count, library_.get()));
        if (count == 0) fail("the source has no __global__ function; a template needs an explicit instantiation");
        std::vector<cudaKernel_t> kernels(count);
        check(cudaLibraryEnumerateKernels(kernels.data(), count, library_.get()));
        for (cudaKernel_t kernel : kernels)
            entries_.push_back({name_of(kernel), parameter_bytes_of(kernel, code_.ptx), kernel});
    }

    [[nodiscard]] const std::vector<Entry>& entries() const override { return entries_; }

    void launch(const Entry& entry, const LaunchShape& shape, std::span<const void*> addresses,
                Context* context) const override {
        if (shape.blocks[0] == 0) return;
        cudaStream_t stream = context ? dynamic_cast<CudaContext&>(*context).stream() : cudaStreamPerThread;
        within(entry.name, [&] {
            check(cudaLaunchKernel(entry.handle, dimensions(shape.blocks), dimensions(shape.threads),
                                   const_cast<void**>(addresses.data()), shape.shared_bytes, stream));
        });
    }

private:
    // Launches of the library's kernels may still be queued.
    static cudaError_t unload(cudaLibrary_t library) {
        const cudaError_t waited = cudaStreamSynchronize(cudaStreamPerThread);
        return waited == cudaSuccess ? cudaLibraryUnload(library) : waited;
    }

    Compiled code_;
    Owned<cudaLibrary_t> library_;
    std::vector<Entry> entries_;
};

}  // namespace

KernelSource user_source(const std::string& source) {
    return {"#include <lamina/cuda/device/pack.cuh>\n#line 1 \"source\"\n" + source, ""};
}

std::shared_ptr<const LoadedModule> load_user_module(const std::string& source) {
    return std::make_shared<UserModule>(source);
}

}  // namespace lamina::cuda
