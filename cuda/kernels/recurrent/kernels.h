#pragma once

namespace lamina::cuda {

void register_recurrent();
void register_sequence_pool();

}  // namespace lamina::cuda
