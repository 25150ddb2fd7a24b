#pragma once

namespace lamina::cpu {

void register_convolution();
void register_product();
void register_recurrent();

}  // namespace lamina::cpu
