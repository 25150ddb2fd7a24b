#include <lamina/cuda/kernels/product/walk.h>

#include <algorithm>

namespace lamina::cuda {
namespace {

/// One side of a pass.
struct Side {
    struct Tap {
        int number;
        int phase;
        int offset;  ///< Of the source pixel, from the place's own.
    };

    Side(const WindowAxis& axis, bool is_forward) {
        for (int j = 0; j < axis.size; ++j) {
            // On small images, some taps only ever meet padding.
            if (axis.outputs_using(j).size() == 0) continue;
            const int reach = j * axis.dilation - axis.before;
            const int phase = (reach % axis.stride + axis.stride) % axis.stride;
            taps.push_back(is_forward ? Tap{j, 0, reach} : Tap{j, phase, (phase - reach) / axis.stride});
        }
        const int first = taps.empty() ? 0 : std::ranges::min(taps, {}, &Tap::offset).offset;
        for (Tap& tap : taps) tap.offset -= first;

        corners = is_forward ? WindowCorners{axis.input, first, axis.stride, axis.output}
                             : WindowCorners{axis.output, first, 1, divide_up(axis.input, axis.stride)};
        walk = {.places = Divisor(narrow(corners.count)),
                .first = first,
                .stride = narrow(corners.stride),
                .phases = narrow(is_forward ? 1 : axis.stride),
                .result = narrow(is_forward ? axis.output : axis.input)};
    }

    [[nodiscard]] bool can_be_mapped() const {
        return corners.can_be_mapped() && std::ranges::all_of(taps, [](const Tap& tap) { return tap.offset < 256; });
    }

    [[nodiscard]] bool is_plain() const {
        return taps.size() == 1 && corners.first == 0 && corners.count == corners.side && corners.overhang() == 0;
    }

    std::vector<Tap> taps;
    WindowCorners corners;
    ProductAxis walk;
};

}  // namespace

std::optional<ImplicitProduct> as_implicit_product(const LinearPass& pass, const WindowGeometry& geometry) {
    const bool is_forward = pass.kind == LinearPass::Kind::Forward;
    const Side across(geometry.columns, is_forward);
    const Side down(geometry.rows, is_forward);
    if (geometry.rank > 2 || geometry.taps() > static_cast<int>(ProductWalk::most_taps) || !across.can_be_mapped() ||
        !down.can_be_mapped() || across.walk.phases * down.walk.phases > ProductWalk::most_phases)
        return std::nullopt;

    const TensorRef source = is_forward ? pass.x : pass.y;
    const Index samples = source->rows() / (across.corners.side * down.corners.side);
    ProductWalk walk{.rows = narrow(samples * across.corners.count * down.corners.count),
                     .columns = narrow(pass.result()->columns()),
                     .lines = narrow(divide_up(source->columns() * size_of(source->type), ProductTiling::line_bytes)),
                     .across = across.walk,
                     .down = down.walk,
                     .is_plain = across.is_plain() && down.is_plain()};

    unsigned char count = 0;
    for (unsigned phase = 0; phase < walk.phases(); ++phase) {
        for (const Side::Tap& y : down.taps)
            for (const Side::Tap& x : across.taps)
                if (y.phase * across.walk.phases + x.phase == phase)
                    walk.taps[count++] = {static_cast<unsigned char>(x.offset), static_cast<unsigned char>(y.offset),
                                          static_cast<unsigned short>(geometry.tap_number({0, y.number, x.number}))};
        walk.first_tap[phase + 1] = count;
    }
    if (count == 0) return std::nullopt;
    return ImplicitProduct{walk, across.corners, down.corners, geometry.taps()};
}

}  // namespace lamina::cuda
