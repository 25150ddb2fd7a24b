#include <lamina/framework/core/fail.h>
#include <lamina/serialization/byte_reader.h>
#include <lamina/serialization/images/decoders.h>
#include <lamina/serialization/images/read_picture.h>
#include <lamina/serialization/images/resample.h>

#include <algorithm>
#include <array>
#include <fstream>

namespace lamina {
namespace {

std::string read_file(const Path& path) {
    constexpr Index most_bytes = Index{1} << 30;
    ByteReader file = ByteReader::open(path);
    const Index size = stored_size(path);
    if (size > most_bytes) fail("a picture's file may take at most {} MiB, not {}", most_bytes >> 20, size >> 20);
    return file.read_at_most(size);
}

Picture upright(Picture stored, const Orientation& turn) {
    if (turn == Orientation{}) return stored;
    const auto locate = [&](Index row, Index column) {
        if (turn.transposes) std::swap(row, column);
        return std::pair(turn.mirrors_rows ? stored.height - 1 - row : row,
                         turn.mirrors_columns ? stored.width - 1 - column : column);
    };
    return turn.transposes ? redrawn(stored, stored.width, stored.height, locate)
                           : redrawn(stored, stored.height, stored.width, locate);
}

/// Grey is the luma of ITU-R BT.601, as in JPEG.
Picture with_channels(Picture picture, Index channels) {
    if (picture.channels == channels) return picture;
    Picture result = Picture::black(picture.height, picture.width, channels);
    for (Index pixel = 0; pixel < picture.height * picture.width; ++pixel) {
        const std::uint8_t* from = &picture.pixels[pixel * picture.channels];
        const int grey = channels == 3 ? from[0] : (299 * from[0] + 587 * from[1] + 114 * from[2] + 500) / 1000;
        std::fill_n(&result.pixels[pixel * channels], channels, grey);
    }
    return result;
}

/// Still as it was stored, since turning it costs less afterwards.
Picture resized(const Decoded& decoded, Index height, Index width, Framing framing) {
    if (decoded.orientation.transposes) std::swap(height, width);
    Stretch rows{0, static_cast<double>(decoded.full_height) / decoded.reduction, height};
    Stretch columns{0, static_cast<double>(decoded.full_width) / decoded.reduction, width};
    if (framing == Framing::Crop) {
        const double step =
            std::min(rows.length / static_cast<double>(height), columns.length / static_cast<double>(width));
        for (Stretch* axis : {&rows, &columns}) {
            const double kept = step * static_cast<double>(axis->pixels);
            *axis = {(axis->length - kept) / 2, kept, axis->pixels};
        }
    }
    return resampled(decoded.picture, rows, columns);
}

}  // namespace

Picture read_picture(const Path& path) {
    Decoded decoded = within(path.string(), [&] { return decode_picture(read_file(path)); });
    return upright(std::move(decoded.picture), decoded.orientation);
}

Picture read_picture(const Path& path, const Shape& shape, Framing framing) {
    return within(path.string(), [&] { return picture_from(read_file(path), shape, framing); });
}

Picture picture_from(std::string_view bytes, const Shape& shape, Framing framing) {
    check_picture_shape(shape);
    const Decoded decoded = decode_picture(bytes, shape[0], shape[1]);
    return with_channels(upright(resized(decoded, shape[0], shape[1], framing), decoded.orientation), shape[2]);
}

Shape read_picture_shape(const Path& path) {
    const Decoded least = within(path.string(), [&] { return decode_picture(read_file(path), 1, 1); });
    const Index height = least.full_height;
    const Index width = least.full_width;
    return least.orientation.transposes ? Shape{width, height, least.picture.channels}
                                        : Shape{height, width, least.picture.channels};
}

void check_picture_shape(const Shape& shape) {
    if (shape.rank() != 3 || shape.size() == 0 || (shape[2] != 1 && shape[2] != 3))
        fail("pictures are shaped [height, width, channels], with 1 or 3 channels, not {}", to_string(shape));
    check_picture_size(shape[0], shape[1]);
}

bool holds_picture(const Path& path) {
    std::array<char, 8> start{};
    std::ifstream(path, std::ios::binary).read(start.data(), start.size());
    return starts_as_picture({start.data(), start.size()});
}

}  // namespace lamina
