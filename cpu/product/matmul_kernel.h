#pragma once

namespace lamina::cpu {

void register_matmul();

}  // namespace lamina::cpu
