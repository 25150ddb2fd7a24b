#include <lamina/framework/core/fail.h>
#include <lamina/operators/rearrangement/slice_op.h>

namespace lamina {

void SliceOp::configure() {
    require_inputs(1);
    const Index entries = input_shape()[0];
    if (index_ < -entries || index_ >= entries)
        fail("the index must be from {} to {} for an input shaped {}, not {}", -entries, entries - 1,
             to_string(input_shape()), index_);

    // Each entry is a row of one pixel.
    const Shape entry = input_shape().rank() == 1 ? Shape{1} : input_shape().without_first();
    set_map({.rows = {.input = map_extent(entries), .origin = map_extent((index_ + entries) % entries)},
             .channels = map_extent(entry.size())},
            entry);
}

}  // namespace lamina
