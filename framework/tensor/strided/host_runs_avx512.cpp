#include <lamina/framework/tensor/strided/host_runs.h>

namespace lamina::strided {

template <Fold fold, class In>
[[gnu::flatten]] void fold_runs_with_avx512(const In* values, int length, int count, bool propagates_nan,
                                            float* lanes) {
    fold_runs<fold>(values, length, count, propagates_nan, lanes);
}

template void fold_runs_with_avx512<Fold::Sum>(const float*, int, int, bool, float*);
template void fold_runs_with_avx512<Fold::Mean>(const float*, int, int, bool, float*);
template void fold_runs_with_avx512<Fold::Norm>(const float*, int, int, bool, float*);
template void fold_runs_with_avx512<Fold::Min>(const float*, int, int, bool, float*);
template void fold_runs_with_avx512<Fold::Max>(const float*, int, int, bool, float*);
template void fold_runs_with_avx512<Fold::Sum>(const Bf16Bits*, int, int, bool, float*);
template void fold_runs_with_avx512<Fold::Mean>(const Bf16Bits*, int, int, bool, float*);
template void fold_runs_with_avx512<Fold::Norm>(const Bf16Bits*, int, int, bool, float*);
template void fold_runs_with_avx512<Fold::Min>(const Bf16Bits*, int, int, bool, float*);
template void fold_runs_with_avx512<Fold::Max>(const Bf16Bits*, int, int, bool, float*);

}  // namespace lamina::strided
