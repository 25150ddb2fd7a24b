#pragma once

namespace lamina::cpu {

void register_convolution();
void register_product();

}  // namespace lamina::cpu
