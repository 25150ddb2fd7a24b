#pragma once

#include <lamina/serialization/images/orientation.h>
#include <lamina/serialization/pictures.h>

#include <string_view>

namespace lamina {

/// A file's pixels, as they were stored but in 8-bit grey or RGB.
struct Decoded {
    Picture picture;
    Orientation orientation;
    Index full_height = 0;
    Index full_width = 0;
    unsigned reduction = 1;  ///< `picture` has the full size divided by this, and rounded up.
};

/// Reduces the picture up to eightfold, which is far faster, as long as it keeps this size when upright. A size of 0
/// asks for all the pixels.
Decoded decode_jpeg(std::string_view bytes, Index least_height = 0, Index least_width = 0);

/// What is transparent becomes white.
Decoded decode_png(std::string_view bytes);

/// Either of them, by the first bytes.
Decoded decode_picture(std::string_view bytes, Index least_height = 0, Index least_width = 0);

/// Whether these first bytes of a file, at least 8, are those of a JPEG or PNG file.
bool starts_as_picture(std::string_view bytes);

/// Throws if the size is over the limit on pictures.
void check_picture_size(Index height, Index width);

/// The same for what a file's header claims, which must also be within what its bytes can hold.
void check_claimed_size(Index height, Index width, Index file_bytes);

}  // namespace lamina
