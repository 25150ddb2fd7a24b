#pragma once

// Descriptions for Hopper's copy engine. It swizzles the lines of a box, and rounds fp32 values to tf32.

#include <lamina/cuda/runtime/launch.h>

namespace lamina::cuda {

/// A tensor whose rows are a multiple of 16 bytes apart, and hold `columns` values each.
struct PitchedRows {
    TensorRef tensor = nullptr;
    Index columns = 0;
};

/// For boxes of `box_rows` by `box_columns` at one tap, in a tensor seen as [rows, taps, columns].
LateBytes map_of_boxes(const PitchedRows& source, Index taps, Index box_rows, Index box_columns);

/// Where the corners of windows lie along one side of an image.
struct WindowCorners {
    Index side = 1;
    Index first = 0;
    Index stride = 1;
    Index count = 1;

    [[nodiscard]] Index overhang() const { return first + (count - 1) * stride - (side - 1); }
    [[nodiscard]] bool can_be_mapped() const;
};

/// For boxes of `box_columns` channels at one tap of `box_rows` consecutive windows.
LateBytes map_of_windows(const PitchedRows& images, const WindowCorners& across, const WindowCorners& down,
                         Index box_rows, Index box_columns);

}  // namespace lamina::cuda
