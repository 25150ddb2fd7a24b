#pragma once

namespace lamina::cpu {

void register_attention();
void register_cross_entropy();
void register_layer_norm();
void register_recurrence();

}  // namespace lamina::cpu
