#pragma once

#include <lamina/serialization/paths.h>
#include <lamina/serialization/pictures.h>

namespace lamina {

/// Whether the name ends in .png, .jpg or .jpeg.
bool is_picture_path(const Path& path);

/// The bytes of a PNG file.
std::string encode_png(const Picture& picture);

/// Writes a PNG file or a JPEG file of quality 75, as the name says, atomically.
void write_picture(const Path& path, const Picture& picture);

/// Writes `folder/subfolder/<index>.jpg`, making the folders if need be, and returns that path.
Path write_numbered_jpeg(const Path& folder, const Path& subfolder, Index index, const Picture& picture);

/// Makes a folder and those above it, unless they exist.
void make_folders(const Path& folder);

}  // namespace lamina
