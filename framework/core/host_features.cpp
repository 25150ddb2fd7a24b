#include <lamina/framework/core/host_features.h>

#include <cstdlib>
#include <string_view>

namespace lamina {
namespace {

HostFeatures detect() {
    HostFeatures features;
#ifdef __x86_64__
#ifndef __AVX512F__  // A build for AVX-512 has no narrower loops to go with the narrower products.
    if (const char* limit = std::getenv("LAMINA_CPU"); limit && std::string_view(limit) == "avx2") return features;
#endif
    __builtin_cpu_init();
    features.avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
    features.bf16 = features.avx512 && __builtin_cpu_supports("avx512bf16");
#endif
    return features;
}

}  // namespace

const HostFeatures& host_features() {
    static const HostFeatures features = detect();
    return features;
}

}  // namespace lamina
