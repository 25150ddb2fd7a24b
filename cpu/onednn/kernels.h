#pragma once

namespace lamina::cpu {

void register_onednn_convolution();
void register_onednn_product();

}  // namespace lamina::cpu
