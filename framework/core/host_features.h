#pragma once

namespace lamina {

/// What this processor has beyond that which the build is for. With LAMINA_CPU=avx2 in the environment, nothing.
struct HostFeatures {
    bool avx512 = false;  ///< Whether sources named *_avx512.cpp may run.
    bool bf16 = false;    ///< Whether those may also multiply pairs of bfloat16.
};

const HostFeatures& host_features();

}  // namespace lamina
