#include <lamina/framework/tensor/strided/host_functions.h>

namespace lamina::strided {

template <class In, class Out>
[[gnu::flatten]] TileFormula::Function avx512_function_for(Formula formula) {
    return function_for<float, In, Out>(formula);
}

template TileFormula::Function avx512_function_for<float, float>(Formula);
template TileFormula::Function avx512_function_for<Bf16Bits, float>(Formula);
template TileFormula::Function avx512_function_for<Bf16Bits, Bf16Bits>(Formula);

}  // namespace lamina::strided
