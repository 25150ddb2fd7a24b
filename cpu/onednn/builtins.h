#pragma once

namespace lamina::cpu {

void register_onednn_kernels();

}  // namespace lamina::cpu
