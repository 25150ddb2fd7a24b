#include <lamina/framework/core/fail.h>
#include <lamina/serialization/images/encoders.h>
#include <lamina/serialization/picture_file.h>

#include <jpeglib.h>
#include <png.h>

#include <array>
#include <csetjmp>

namespace lamina {
namespace {

/// libjpeg reports an error by a call that must not return, and exceptions may not cross its C code: hence longjmp.
class JpegEncoder {
public:
    JpegEncoder() {
        state_.err = jpeg_std_error(&errors_);
        state_.client_data = this;
        errors_.error_exit = [](j_common_ptr state) {
            std::longjmp(static_cast<JpegEncoder*>(state->client_data)->on_error_, 1);  // NOLINT(*-setjmp-longjmp)
        };
    }
    ~JpegEncoder() { jpeg_destroy_compress(&state_); }
    JpegEncoder(const JpegEncoder&) = delete;
    JpegEncoder& operator=(const JpegEncoder&) = delete;

    std::string encode(const Picture& picture) {
        // libjpeg-turbo's bound for any picture at any quality.
        std::string bytes(round_up(picture.height, 16) * round_up(picture.width, 16) * 2 * picture.channels + 2048, 0);
        destination_ = {.next_output_byte = reinterpret_cast<JOCTET*>(bytes.data()),
                        .free_in_buffer = bytes.size(),
                        .init_destination = [](j_compress_ptr) {},
                        .empty_output_buffer = [](j_compress_ptr) -> boolean { return FALSE; },
                        .term_destination = [](j_compress_ptr) {}};
        if (!compress(picture)) {
            std::array<char, JMSG_LENGTH_MAX> message{};
            errors_.format_message(reinterpret_cast<j_common_ptr>(&state_), message.data());
            fail("cannot encode the picture as JPEG: {}", message.data());
        }
        bytes.resize(bytes.size() - destination_.free_in_buffer);
        return bytes;
    }

private:
    // Nothing here may have a destructor.
    bool compress(const Picture& picture) {
        constexpr int quality = 75;
        if (setjmp(on_error_) != 0) return false;  // NOLINT(*-setjmp-longjmp)

        jpeg_create_compress(&state_);
        state_.dest = &destination_;
        state_.image_width = static_cast<JDIMENSION>(picture.width);
        state_.image_height = static_cast<JDIMENSION>(picture.height);
        state_.input_components = static_cast<int>(picture.channels);
        state_.in_color_space = picture.channels == 1 ? JCS_GRAYSCALE : JCS_RGB;
        jpeg_set_defaults(&state_);
        jpeg_set_quality(&state_, quality, TRUE);

        jpeg_start_compress(&state_, TRUE);
        for (Index row = 0; row < picture.height; ++row) {
            auto* pixels = const_cast<JSAMPROW>(&picture.pixels[row * picture.width * picture.channels]);
            if (jpeg_write_scanlines(&state_, &pixels, 1) != 1) break;  // Finishing then reports the missing rows.
        }
        jpeg_finish_compress(&state_);
        return true;
    }

    jpeg_compress_struct state_{};
    jpeg_error_mgr errors_{};
    jpeg_destination_mgr destination_{};
    std::jmp_buf on_error_{};
};

}  // namespace

std::string encode_png(const Picture& picture) {
    picture.check();
    constexpr Index longest_side = PNG_USER_WIDTH_MAX;
    if (std::max(picture.width, picture.height) > longest_side)
        fail("a PNG file takes at most {} pixels a side, not {} by {}", longest_side, picture.width, picture.height);

    png_image image{};
    image.version = PNG_IMAGE_VERSION;
    image.width = static_cast<png_uint_32>(picture.width);
    image.height = static_cast<png_uint_32>(picture.height);
    image.format = picture.channels == 1 ? PNG_FORMAT_GRAY : PNG_FORMAT_RGB;

    std::string bytes(PNG_IMAGE_PNG_SIZE_MAX(image), '\0');
    png_alloc_size_t size = bytes.size();
    if (png_image_write_to_memory(&image, bytes.data(), &size, 0, picture.pixels.data(), 0, nullptr) == 0)
        fail("cannot encode the picture as PNG: {}", std::data(image.message));
    bytes.resize(size);
    return bytes;
}

std::string encode_jpeg(const Picture& picture) {
    picture.check();
    return JpegEncoder().encode(picture);
}

}  // namespace lamina
