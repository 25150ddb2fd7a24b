#include <lamina/framework/core/fail.h>
#include <lamina/operators/elementwise/add_op.h>

#include <numeric>

namespace lamina {

void AddOp::configure() {
    if (input_shapes().size() < 2) fail("adds two or more inputs; name them in 'from'");
    for (const Shape& shape : input_shapes())
        if (shape != input_shape())
            fail("cannot add inputs shaped {} and {}: only two inputs at a time are broadcast",
                 to_string(input_shape()), to_string(shape));
}

Symbol AddOp::value(const Operands& x) const {
    return std::accumulate(x.inputs.begin() + 1, x.inputs.end(), x.input());
}

}  // namespace lamina
