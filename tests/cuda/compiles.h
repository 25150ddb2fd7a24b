#pragma once

#include <lamina/cuda/runtime/compiler.h>

#include "support/catch.h"

namespace lamina::test {

inline void check_compiles(const cuda::KernelSource& source) {
    INFO(source.kernel << '\n' << source.text);
    for (const int architecture : {80, 90}) {
        std::string warnings;
        CHECK(cuda::compile(source, architecture, &warnings).starts_with("\177ELF"));
        CHECK(warnings.empty());
        if (!warnings.empty()) WARN(warnings);
    }
}

}  // namespace lamina::test
