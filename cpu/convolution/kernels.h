#pragma once

namespace lamina::cpu {

void register_convolution();
void register_max_pool();

}  // namespace lamina::cpu
