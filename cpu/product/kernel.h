#pragma once

namespace lamina::cpu {

void register_product();

}  // namespace lamina::cpu
