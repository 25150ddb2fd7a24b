#pragma once

namespace lamina::cpu {

void register_matmul();
void register_product();

}  // namespace lamina::cpu
