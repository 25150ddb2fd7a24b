#include <lamina/operators/elementwise/add_op.h>
#include <lamina/operators/layers/arithmetic.h>

namespace lamina {

void Add::build(Layer& layer) { layer.host<AddOp>(); }

void register_arithmetic_layers() { register_layer<Add>(); }

}  // namespace lamina
