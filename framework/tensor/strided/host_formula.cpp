#include <lamina/framework/core/host_features.h>
#include <lamina/framework/tensor/strided/host_functions.h>

#include <algorithm>

namespace lamina::strided {
namespace {

template <class In, class Out>
TileFormula::Function widest_function_for(Formula formula) {
#ifdef __x86_64__
    if (host_features().avx512) return avx512_function_for<In, Out>(formula);
#endif
    return function_for<float, In, Out>(formula);
}

bool is_all_bf16(const Loop& loop) {
    return std::ranges::all_of(loop.tensors(), [](TensorRef tensor) { return tensor->type == DataType::BF16; });
}

bool folds_bf16(const Loop& loop) {
    return loop.fold() != Fold::None && loop.formula() == Formula::Copy && loop.type(1) == DataType::BF16 &&
           loop.arithmetic_type() == DataType::F32;
}

TileFormula::Function function_of(const Loop& loop) {
    const bool folds = loop.fold() != Fold::None;
    if (loop.formula() == Formula::Copy && (folds || !loop.blends())) return nullptr;
    if (is_all_bf16(loop))
        return folds ? widest_function_for<Bf16Bits, float>(loop.formula())
                     : widest_function_for<Bf16Bits, Bf16Bits>(loop.formula());
    if (loop.arithmetic_type() == DataType::F32) return widest_function_for<float, float>(loop.formula());
    return with_arithmetic_type(loop, [&]<class T>(T) { return function_for<T>(loop.formula()); });
}

}  // namespace

TileFormula::TileFormula(const Loop& loop)
    : TileFormula(loop, is_all_bf16(loop) || folds_bf16(loop) ? DataType::BF16 : loop.arithmetic_type()) {}

TileFormula::TileFormula(const Loop& loop, DataType input_type)
    : loop_(loop),
      function_(function_of(loop)),
      inputs_{TilePort(loop, 1, input_type), TilePort(loop, 2, input_type), TilePort(loop, 3, input_type)},
      mirror_(TilePort::to_mirror(loop, result_type(loop))) {}

DataType TileFormula::result_type(const Loop& loop) {
    return (is_all_bf16(loop) && loop.fold() == Fold::None) || folds_bf16(loop) ? DataType::BF16
                                                                                : loop.arithmetic_type();
}

const void* TileFormula::evaluate(const Tile& tile, void* room, const void* old) {
    if (!function_) return inputs_[0].read(tile);
    const Inputs inputs{TileRows{old, tile.columns.extent}, inputs_[0].read_rows(tile), inputs_[1].read_rows(tile),
                        inputs_[2].read_rows(tile)};
    function_(loop_.constants(), inputs, tile, room);
    if (loop_.mirror()) {
        void* const mirrored = mirror_.room_for(tile);
        function_(loop_.constants(), {TileRows{}, inputs[2], inputs[1], inputs[3]}, tile, mirrored);
        mirror_.write(tile, mirrored);
    }
    return room;
}

}  // namespace lamina::strided
