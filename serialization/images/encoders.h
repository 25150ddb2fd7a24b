#pragma once

#include <lamina/serialization/pictures.h>

#include <string>

namespace lamina {

/// The bytes of a JPEG file of quality 75. `encode_png` is public, in picture_file.h.
std::string encode_jpeg(const Picture& picture);

}  // namespace lamina
