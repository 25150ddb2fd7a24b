#include <lamina/framework/core/fail.h>
#include <lamina/operators/rearrangement/narrow_op.h>

#include <numeric>
#include <utility>

namespace lamina {

void NarrowOp::fields(Fields& fields) { narrowing_fields(settings_, fields); }

void NarrowOp::configure() {
    require_inputs(1);
    const auto [axis, start, count, step] = settings_;
    std::vector<Index> extents(input_shape().begin(), input_shape().end());
    if (axis >= std::ssize(extents)) fail("an input shaped {} has no axis {}", to_string(input_shape()), axis);
    const Index entries = std::exchange(extents[axis], count);
    if (start >= entries || (count - 1) * step >= entries - start)
        fail("axis {} of an input shaped {} ends before the last of those entries", axis, to_string(input_shape()));

    // Neighbouring entries move together, as the channels of one pixel.
    const Index together = step == 1 ? std::gcd(entries, std::gcd(start, count)) : 1;
    const Index rows = Shape(std::span(extents).first(axis)).size();
    set_map({.rows = {.input = map_extent(rows), .size = map_extent(rows)},
             .columns = {.input = map_extent(entries / together),
                         .size = map_extent(count / together),
                         .origin = map_extent(start / together),
                         .step = map_extent(step)},
             .channels = map_extent(input_shape().size() / rows / entries * together)},
            Shape(extents));
}

}  // namespace lamina
