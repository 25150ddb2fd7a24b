#include <lamina/framework/core/fail.h>
#include <lamina/serialization/images/decoders.h>

#include <png.h>

#include <array>
#include <cstring>
#include <new>

namespace lamina {
namespace {

/// Removes the last channel, which is the opacity.
void lay_on_white(Picture& picture) {
    const Index colours = --picture.channels;
    const Index pixels = picture.height * picture.width;
    for (Index pixel = 0; pixel < pixels; ++pixel) {
        const std::uint8_t* stored = &picture.pixels[pixel * (colours + 1)];
        const int opacity = stored[colours];
        for (Index channel = 0; channel < colours; ++channel)
            picture.pixels[pixel * colours + channel] =
                static_cast<std::uint8_t>(255 - ((255 - stored[channel]) * opacity + 127) / 255);
    }
    picture.pixels.resize(pixels * colours);
}

/// libpng's simplified interface would not do: it takes 16-bit values for linear light, and brightens them.
class PngDecoder {
public:
    explicit PngDecoder(std::string_view bytes)
        : unread_(bytes),
          state_(png_create_read_struct(PNG_LIBPNG_VER_STRING, this, give_up, [](png_structp, png_const_charp) {})),
          info_(png_create_info_struct(state_)) {}
    ~PngDecoder() { png_destroy_read_struct(&state_, &info_, nullptr); }
    PngDecoder(const PngDecoder&) = delete;
    PngDecoder& operator=(const PngDecoder&) = delete;

    Decoded decode() {
        if (info_ == nullptr) throw std::bad_alloc();
        const Index file_bytes = std::ssize(unread_);
        attempt([&] { read_header(); });
        const Index height = png_get_image_height(state_, info_);
        const Index width = png_get_image_width(state_, info_);
        check_claimed_size(height, width, file_bytes);

        attempt([&] { ask_for_bytes(); });
        Picture picture{height, width, png_get_channels(state_, info_)};
        picture.pixels.resize(picture.height * picture.width * picture.channels);
        attempt([&] { read_rows(picture); });

        if (picture.channels % 2 == 0) lay_on_white(picture);
        return {std::move(picture), orientation(), height, width};
    }

private:
    // libpng reports an error by a call that must not return, and exceptions may not cross its C code.
    [[noreturn]] static void give_up(png_structp state, png_const_charp message) {
        auto& kept = static_cast<PngDecoder*>(png_get_error_ptr(state))->message_;
        std::string_view(message).copy(kept.data(), kept.size() - 1);
        png_longjmp(state, 1);
    }

    /// Nothing in `calls` may have a destructor.
    template <class Calls>
    void attempt(const Calls& calls) {
        if (setjmp(png_jmpbuf(state_)) == 0) return calls();  // NOLINT(*-setjmp-longjmp)
        fail("cannot decode the PNG data: {}", message_.data());
    }

    void read_header() {
        png_set_read_fn(state_, &unread_, [](png_structp state, png_bytep buffer, size_t count) {
            std::string_view& unread = *static_cast<std::string_view*>(png_get_io_ptr(state));
            if (count > unread.size()) png_error(state, "the file ends early");
            std::memcpy(buffer, unread.data(), count);
            unread.remove_prefix(count);
        });
        png_set_user_limits(state_, PNG_UINT_31_MAX, PNG_UINT_31_MAX);  // Ours are lower, and their error is clearer.
        // Texts and colour profiles go unread, since a few bytes of them can inflate to gigabytes.
        png_set_keep_unknown_chunks(state_, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);
        png_set_keep_unknown_chunks(state_, PNG_HANDLE_CHUNK_AS_DEFAULT, reinterpret_cast<png_const_bytep>("eXIf"), 1);
        png_read_info(state_, info_);
    }

    void ask_for_bytes() {
        png_set_expand(state_);
        png_set_scale_16(state_);
        passes_ = png_set_interlace_handling(state_);
        png_read_update_info(state_, info_);
    }

    void read_rows(Picture& picture) {
        for (int pass = 0; pass < passes_; ++pass)
            for (Index row = 0; row < picture.height; ++row)
                png_read_row(state_, &picture.pixels[row * picture.width * picture.channels], nullptr);
        png_read_end(state_, info_);
    }

    [[nodiscard]] Orientation orientation() const {
        png_uint_32 size = 0;
        png_bytep exif = nullptr;
        if (png_get_eXIf_1(state_, info_, &size, &exif) == 0) return {};
        return Orientation::of_exif({reinterpret_cast<const char*>(exif), size});
    }

    std::array<char, 256> message_{};
    std::string_view unread_;
    png_structp state_;
    png_infop info_;
    int passes_ = 1;
};

}  // namespace

Decoded decode_png(std::string_view bytes) { return PngDecoder(bytes).decode(); }

}  // namespace lamina
