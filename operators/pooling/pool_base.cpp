#include <lamina/framework/core/fail.h>
#include <lamina/operators/pooling/pool_base.h>

namespace lamina {

void PoolBase::set_geometry(const WindowGeometry& geometry) {
    for (const WindowAxis& axis : {geometry.planes, geometry.rows, geometry.columns}) {
        if (axis.dilation != 1) fail("pooling takes no dilation");
        if (const int padding = std::max(axis.before, axis.after); padding > axis.size / 2)
            fail("a padding of {} is more than half the window of {}", padding, axis.size);
    }
    geometry_ = geometry;
}

}  // namespace lamina
