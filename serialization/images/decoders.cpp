#include <lamina/framework/core/fail.h>
#include <lamina/serialization/images/decoders.h>
#include <lamina/serialization/images/read_picture.h>

namespace lamina {
namespace {

constexpr std::string_view jpeg_signature = "\xff\xd8\xff";
constexpr std::string_view png_signature = "\x89PNG\r\n\x1a\n";

}  // namespace

Decoded decode_picture(std::string_view bytes, Index least_height, Index least_width) {
    if (bytes.starts_with(jpeg_signature)) return decode_jpeg(bytes, least_height, least_width);
    if (bytes.starts_with(png_signature)) return decode_png(bytes);
    fail("{}", bytes.empty() ? "the file is empty" : "despite its name, this is neither a JPEG nor a PNG file");
}

bool starts_as_picture(std::string_view bytes) {
    return bytes.starts_with(jpeg_signature) || bytes.starts_with(png_signature);
}

void check_picture_size(Index height, Index width) {
    constexpr Index most_pixels = 300'000'000;
    if (std::max(height, width) > longest_picture_side || height * width > most_pixels)
        fail("a picture of {} by {} pixels is over the limit of {} on a side and {} million in all", width, height,
             longest_picture_side, most_pixels / 1'000'000);
}

void check_claimed_size(Index height, Index width, Index file_bytes) {
    constexpr Index most_pixels_in_a_byte = Index{8} * 1032;  // One bit each, at the best ratio of deflate.
    check_picture_size(height, width);
    if (height * width > file_bytes * most_pixels_in_a_byte)
        fail("the file ends early: {} bytes cannot hold {} by {} pixels", file_bytes, width, height);
}

}  // namespace lamina
