#include <lamina/framework/core/fail.h>
#include <lamina/serialization/atomic_file.h>
#include <lamina/serialization/images/encoders.h>
#include <lamina/serialization/picture_file.h>

namespace lamina {

bool is_picture_path(const Path& path) {
    const std::string extension = extension_of(path);
    return extension == ".png" || extension == ".jpg" || extension == ".jpeg";
}

void write_picture(const Path& path, const Picture& picture) {
    const std::string bytes = within(path.string(), [&] {
        if (!is_picture_path(path)) fail("a picture's name must end in .png, .jpg or .jpeg");
        return extension_of(path) == ".png" ? encode_png(picture) : encode_jpeg(picture);
    });
    write_atomically(path, [&](const ByteWriter& file) { file.write(bytes); });
}

Path write_numbered_jpeg(const Path& folder, const Path& subfolder, Index index, const Picture& picture) {
    Path path = folder / subfolder.relative_path() / fmt::format("{}.jpg", index);
    if (path.has_parent_path()) make_folders(path.parent_path());
    write_picture(path, picture);
    return path;
}

void make_folders(const Path& folder) {
    std::error_code error;
    std::filesystem::create_directories(folder, error);
    if (error) fail("{}: cannot make the folder: {}", folder.string(), error.message());
}

}  // namespace lamina
