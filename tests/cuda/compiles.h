#pragma once

#include <lamina/cuda/runtime/compiler.h>

#include "support/catch.h"

namespace lamina::test {

inline void check_compiles(const cuda::KernelSource& source, std::initializer_list<int> architectures = {80, 90}) {
    INFO(source.kernel << '\n' << source.text);
    for (const int architecture : architectures) {
        const cuda::Compiled compiled = cuda::compile(source, architecture);
        INFO(compiled.warnings);
        CHECK(compiled.machine_code.starts_with("\177ELF"));
        CHECK(compiled.warnings.empty());
    }
}

}  // namespace lamina::test
