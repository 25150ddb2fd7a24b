#pragma once

#include <lamina/framework/tensor/strided/loop.h>

namespace lamina::strided {

class HostEngine final : public TensorEngine {
public:
    void run(const Loop& loop) const override;
};

/// Runs a loop that has a fold. The result does not depend on the number of threads.
void fold_on_host(const Loop& loop);

}  // namespace lamina::strided
