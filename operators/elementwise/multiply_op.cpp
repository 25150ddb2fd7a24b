#include <lamina/framework/core/fail.h>
#include <lamina/operators/elementwise/multiply_op.h>

namespace lamina {

void MultiplyOp::configure() {
    require_inputs(2);
    if (input_shapes()[1] != input_shape())
        fail("cannot multiply inputs shaped {} and {}", to_string(input_shape()), to_string(input_shapes()[1]));
}

}  // namespace lamina
