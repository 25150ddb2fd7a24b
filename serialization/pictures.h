#pragma once

// Tensors as pictures for people to look at. picture_file.h writes them.

#include <lamina/framework/tensor/tensor.h>

#include <algorithm>
#include <cstdint>
#include <vector>

namespace lamina {

struct Picture {
    Index height = 0;
    Index width = 0;
    Index channels = 1;                  ///< 1 for grey; 3 for red, green and blue.
    std::vector<std::uint8_t> pixels{};  ///< [height, width, channels].

    static Picture black(Index height, Index width, Index channels);

    /// Throws unless the sizes are those of a picture, and agree with the pixels.
    void check() const;

    [[nodiscard]] Index offset_of(Index row, Index column) const { return (row * width + column) * channels; }
};

/// Each pixel of the result is the one of `source` at the row and column that `locate(row, column)` gives.
template <class Locate>
Picture redrawn(const Picture& source, Index height, Index width, const Locate& locate) {
    Picture result = Picture::black(height, width, source.channels);
    for (Index row = 0; row < height; ++row)
        for (Index column = 0; column < width; ++column) {
            const auto [from_row, from_column] = locate(row, column);
            std::copy_n(&source.pixels[source.offset_of(from_row, from_column)], source.channels,
                        &result.pixels[result.offset_of(row, column)]);
        }
    return result;
}

/// Pictures of one size, row by row.
struct PictureGrid {
    std::vector<Picture> cells;
    Index columns = 1;  ///< The last row may be short.

    [[nodiscard]] Index rows() const { return divide_up(std::ssize(cells), columns); }
};

// Both take a tensor of four axes and finite values, in either layout and on either device. They give a row for each
// sample and a column for each channel.

/// From black for the tensor's least value to white for its greatest. uint8 values stay as they are.
PictureGrid grey_pictures(const TensorView& tensor);

/// Green for negative, white for zero and purple for positive.
PictureGrid signed_pictures(const TensorView& tensor);

struct MosaicOptions {
    Index column_gap = 1;
    Index row_gap = 1;
    bool transpose_if_tall = false;  ///< If the result would be over three times as tall as it is wide.
};

/// The grid as one picture, with black gaps and no border.
Picture mosaic(const PictureGrid& grid, const MosaicOptions& options = {});

/// With each pixel as a square of `factor` by `factor`.
Picture enlarged(const Picture& picture, Index factor);

}  // namespace lamina
