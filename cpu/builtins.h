#pragma once

namespace lamina::cpu {

void register_kernels();

}  // namespace lamina::cpu
