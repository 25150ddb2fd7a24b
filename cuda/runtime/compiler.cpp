#include <lamina/cuda/runtime/compiler.h>
#include <lamina/cuda/runtime/cuda_backend.h>
#include <lamina/cuda/runtime/disk_cache.h>
#include <lamina/cuda/runtime/handles.h>
#include <lamina/framework/core/fail.h>
#include <lamina/framework/core/parallel.h>

#include <nvrtc.h>

#include <array>
#include <future>
#include <map>
#include <mutex>
#include <semaphore>
#include <vector>

namespace lamina::cuda {
namespace {

LAMINA_IMPORT(nvrtc_library, nvrtcAddNameExpression);
LAMINA_IMPORT(nvrtc_library, nvrtcCompileProgram);
LAMINA_IMPORT(nvrtc_library, nvrtcCreateProgram);
LAMINA_IMPORT(nvrtc_library, nvrtcDestroyProgram);
LAMINA_IMPORT(nvrtc_library, nvrtcGetCUBIN);
LAMINA_IMPORT(nvrtc_library, nvrtcGetCUBINSize);
LAMINA_IMPORT(nvrtc_library, nvrtcGetErrorString);
LAMINA_IMPORT(nvrtc_library, nvrtcGetPTX);
LAMINA_IMPORT(nvrtc_library, nvrtcGetPTXSize);
LAMINA_IMPORT(nvrtc_library, nvrtcGetProgramLog);
LAMINA_IMPORT(nvrtc_library, nvrtcGetProgramLogSize);
LAMINA_IMPORT(nvrtc_library, nvrtcVersion);

struct Header {
    const char* name;
    const char* text;
};

constexpr auto headers = std::to_array<Header>({
#include "device_headers.inc"
});

void check(nvrtcResult status) {
    if (status != NVRTC_SUCCESS) fail("NVRTC failed: {}", nvrtcGetErrorString(status));
}

std::string fetch(nvrtcProgram program, nvrtcResult (*get_size)(nvrtcProgram, size_t*),
                  nvrtcResult (*get)(nvrtcProgram, char*)) {
    size_t size = 0;
    check(get_size(program, &size));
    std::string bytes(size, '\0');
    check(get(program, bytes.data()));
    return bytes;
}

/// All that the machine code depends on.
std::string cache_key(const KernelSource& source) {
    static const std::string setting = [] {
        int major = 0;
        int minor = 0;
        check(nvrtcVersion(&major, &minor));
        std::string all;
        for (const Header& header : headers) all += header.text;
        return fmt::format("NVRTC {}.{} sm_{} headers {:x}", major, minor, gpu().architecture,
                           std::hash<std::string>{}(all));
    }();
    return fmt::format("{} {}\n{}\n{}\n", setting, source.approximates, source.kernel, source.text);
}

}  // namespace

Compiled compile(const KernelSource& source, int architecture) {
    std::vector<const char*> names;
    std::vector<const char*> texts;
    for (const auto& [name, text] : headers) {
        names.push_back(name);
        texts.push_back(text);
    }

    nvrtcProgram program = nullptr;
    check(nvrtcCreateProgram(&program, source.text.c_str(), "kernel.cu", headers.size(), texts.data(), names.data()));
    const std::unique_ptr<nvrtcProgram, decltype(&::nvrtcDestroyProgram)> owner(&program, nvrtcDestroyProgram);
    if (!source.kernel.empty()) check(nvrtcAddNameExpression(program, source.kernel.c_str()));

    // With -default-device, the headers that the host shares need no annotations. The "a" opens Hopper's own
    // instructions.
    const std::string target =
        fmt::format("--gpu-architecture=sm_{}{}", architecture, architecture == hopper ? "a" : "");
    std::vector options{target.c_str(), "--std=c++20", "-default-device"};
    if (source.approximates) options.insert(options.end(), {"--prec-div=false", "--prec-sqrt=false"});
    const nvrtcResult status = nvrtcCompileProgram(program, static_cast<int>(options.size()), options.data());
    std::string log = fetch(program, nvrtcGetProgramLogSize, nvrtcGetProgramLog);
    std::erase(log, '\0');
    if (status != NVRTC_SUCCESS)
        fail("could not compile the {}: {}\n{}", source.kernel.empty() ? "source" : "kernel " + source.kernel,
             nvrtcGetErrorString(status), log);
    return {fetch(program, nvrtcGetCUBINSize, nvrtcGetCUBIN), fetch(program, nvrtcGetPTXSize, nvrtcGetPTX), log};
}

namespace {

std::string machine_code(const KernelSource& source) {
    const std::string key = cache_key(source);
    if (std::optional<std::string> cached = read_cache(key)) return *std::move(cached);

    static std::counting_semaphore<> cores(default_thread_count());
    cores.acquire();
    const std::unique_ptr<decltype(cores), decltype([](auto* held) { held->release(); })> turn(&cores);
    std::string code = compile(source, gpu().architecture).machine_code;
    write_cache(key, code);
    return code;
}

using Compilation = std::shared_future<std::string>;

/// Like the kernels that are linked into a program, these stay loaded until it ends.
struct Known {
    cudaKernel_t kernel = nullptr;
    std::weak_ptr<const Compilation> compilation;
};

std::mutex known_mutex;

Known& known(const KernelSource& source) {
    static std::map<std::string, Known> all;
    return all[cache_key(source)];
}

}  // namespace

std::shared_ptr<const void> start_compiling(const KernelSource& source) {
    const std::scoped_lock lock(known_mutex);
    Known& entry = known(source);
    std::shared_ptr<const Compilation> compilation = entry.compilation.lock();
    if (!entry.kernel && !compilation)
        entry.compilation = compilation =
            std::make_shared<const Compilation>(std::async(std::launch::async, machine_code, source));
    return compilation;
}

const void* load_kernel(const KernelSource& source) {
    std::unique_lock lock(known_mutex);
    Known& entry = known(source);
    if (entry.kernel) return entry.kernel;

    // Other threads go on loading theirs meanwhile.
    const std::shared_ptr<const Compilation> compilation = entry.compilation.lock();
    lock.unlock();
    const std::string code = compilation ? compilation->get() : machine_code(source);
    lock.lock();
    if (entry.kernel) return entry.kernel;

    cudaLibrary_t library = nullptr;
    cuda::check(cudaLibraryLoadData(&library, code.data(), nullptr, nullptr, 0, nullptr, nullptr, 0));
    cuda::check(cudaLibraryEnumerateKernels(&entry.kernel, 1, library));
    return entry.kernel;
}

const char* device_name(DataType type) {
    return std::array{"double",   "float",          "Float16",
                      "BFloat16", "long long",      "int",
                      "short",    "signed char",    "unsigned long long",
                      "unsigned", "unsigned short", "unsigned char"}
        .at(static_cast<size_t>(type));
}

}  // namespace lamina::cuda
