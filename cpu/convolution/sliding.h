#pragma once

#include <lamina/cpu/floats.h>
#include <lamina/framework/tensor/tensor.h>
#include <lamina/operators/window/window_map.h>

#include <optional>

namespace lamina::cpu {

/// A pass in which each pixel of the result reads a pixel of the source with each tap of a window. Taps are numbered in
/// the order of those pixels, which in reverse is the window's order backwards.
struct Sliding {
    WindowGeometry window;
    bool is_reversed;  ///< Whether the source is the window's output, and the result its input.
    TensorRef source;
    TensorRef result;

    [[nodiscard]] const float* source_data() const { return floats_of(source); }
    [[nodiscard]] float* result_data() const { return floats_of(result); }
    [[nodiscard]] Index samples() const { return source->shape[0]; }

    [[nodiscard]] Index source_side(const WindowAxis& axis) const { return is_reversed ? axis.output : axis.input; }
    [[nodiscard]] Index result_side(const WindowAxis& axis) const { return is_reversed ? axis.input : axis.output; }

    /// The position in the source that a tap of a position in the result reads, unless it meets none.
    [[nodiscard]] std::optional<Index> source_of(const WindowAxis& axis, Index position, Index tap) const {
        Index read = position * axis.stride - axis.before + tap * axis.dilation;
        if (is_reversed) {
            read = position + axis.before - (axis.size - 1 - tap) * axis.dilation;
            if (read % axis.stride != 0) return std::nullopt;
            read /= axis.stride;
        }
        return read >= 0 && read < source_side(axis) ? std::optional(read) : std::nullopt;
    }

    /// How many times a tap meets a pixel of the source.
    [[nodiscard]] double meetings() const {
        auto count = static_cast<double>(samples());
        for (const WindowAxis& axis : {window.planes, window.rows, window.columns}) {
            double along = 0;
            for (int tap = 0; tap < axis.size; ++tap) along += axis.outputs_using(tap).size();
            count *= along;
        }
        return count;
    }
};

}  // namespace lamina::cpu
