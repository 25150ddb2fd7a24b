#pragma once

// Reading JPEG and PNG files, which are told apart by their contents. A picture comes upright, in 8-bit grey or RGB,
// with white where it was transparent. Errors name the file.

#include <lamina/serialization/paths.h>
#include <lamina/serialization/pictures.h>

#include <cstdint>

namespace lamina {

inline constexpr Index longest_picture_side = 65'500;  ///< As in libjpeg.

/// How a picture is brought to other proportions.
enum class Framing : std::uint8_t {
    Crop,     ///< Keeps the largest part of its middle that has them.
    Stretch,  ///< Keeps all of it.
};

Picture read_picture(const Path& path);

/// At the size [height, width, channels], with 1 or 3 channels.
Picture read_picture(const Path& path, const Shape& shape, Framing framing = Framing::Crop);

/// The same from the contents of a file.
Picture picture_from(std::string_view bytes, const Shape& shape, Framing framing = Framing::Crop);

/// The size that `read_picture` would give, as [height, width, channels].
Shape read_picture_shape(const Path& path);

/// Throws unless pictures can be read at that size.
void check_picture_shape(const Shape& shape);

/// Whether the file can be read, and begins as a JPEG or PNG file does.
bool holds_picture(const Path& path);

}  // namespace lamina
