#include <lamina/framework/core/fail.h>
#include <lamina/serialization/images/decoders.h>

#include <jerror.h>
#include <jpeglib.h>

#include <array>
#include <csetjmp>
#include <cstdio>
#include <utility>

namespace lamina {
namespace {

constexpr int exif_marker = JPEG_APP0 + 1;

/// Adobe's programs, which write nearly all such files, store each ink inverted.
void inks_to_light(Picture& picture, bool is_inverted) {
    const auto light = [&](Index i) { return is_inverted ? picture.pixels[i] : 255 - picture.pixels[i]; };
    const Index pixels = picture.height * picture.width;
    for (Index pixel = 0; pixel < pixels; ++pixel)
        for (Index channel = 0; channel < 3; ++channel)
            picture.pixels[3 * pixel + channel] =
                static_cast<std::uint8_t>((light(4 * pixel + channel) * light(4 * pixel + 3) + 127) / 255);
    picture.channels = 3;
    picture.pixels.resize(3 * pixels);
}

class JpegDecoder {
public:
    JpegDecoder() {
        state_.err = jpeg_std_error(&errors_);
        state_.client_data = this;
        errors_.error_exit = give_up;
        errors_.emit_message = [](j_common_ptr state, int /*level*/) {
            if (of(state).has_lost_pixels()) give_up(state);
        };
        // Each scan of a progressive file is a pass over the whole picture, and real ones have about ten.
        progress_.progress_monitor = [](j_common_ptr state) {
            constexpr int most_scans = 500;
            if (of(state).state_.input_scan_number > most_scans) ERREXIT1(state, JERR_BAD_SCAN_SCRIPT, most_scans);
        };
    }
    ~JpegDecoder() { jpeg_destroy_decompress(&state_); }
    JpegDecoder(const JpegDecoder&) = delete;
    JpegDecoder& operator=(const JpegDecoder&) = delete;

    Decoded decode(std::string_view bytes, Index least_height, Index least_width) {
        attempt([&] { read_header(bytes); });
        check_claimed_size(state_.image_height, state_.image_width, std::ssize(bytes));
        const Orientation turn = orientation();
        if (turn.transposes) std::swap(least_height, least_width);
        state_.scale_denom = reduction(least_height, least_width);

        attempt([&] { jpeg_start_decompress(&state_); });
        Picture picture{state_.output_height, state_.output_width, state_.output_components};
        picture.pixels.resize(picture.height * picture.width * picture.channels);
        attempt([&] { read_rows(picture); });

        if (state_.out_color_space == JCS_CMYK) inks_to_light(picture, state_.saw_Adobe_marker != 0);
        picture.check();
        return {std::move(picture), turn, state_.image_height, state_.image_width, state_.scale_denom};
    }

private:
    static JpegDecoder& of(j_common_ptr state) { return *static_cast<JpegDecoder*>(state->client_data); }

    // libjpeg reports an error by a call that must not return, and exceptions may not cross its C code.
    [[noreturn]] static void give_up(j_common_ptr state) {
        std::longjmp(of(state).on_error_, 1);  // NOLINT(*-setjmp-longjmp)
    }

    /// Nothing in `calls` may have a destructor.
    template <class Calls>
    void attempt(const Calls& calls) {
        if (setjmp(on_error_) == 0) return calls();  // NOLINT(*-setjmp-longjmp)
        std::array<char, JMSG_LENGTH_MAX> message{};
        errors_.format_message(reinterpret_cast<j_common_ptr>(&state_), message.data());
        fail("cannot decode the JPEG data: {}", message.data());
    }

    /// libjpeg only warns of these, and paints grey. Its other warnings are of quirks that many cameras have.
    [[nodiscard]] bool has_lost_pixels() const {
        switch (errors_.msg_code) {
            case JWRN_HIT_MARKER:
            case JWRN_HUFF_BAD_CODE:
            case JWRN_MUST_RESYNC: return true;
            case JWRN_JPEG_EOF: return !may_end_unmarked_;
            default: return false;
        }
    }

    void read_header(std::string_view bytes) {
        jpeg_create_decompress(&state_);
        state_.progress = &progress_;
        jpeg_mem_src(&state_, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
        jpeg_save_markers(&state_, exif_marker, 0xffff);
        jpeg_read_header(&state_, TRUE);

        // Some phones leave the end marker off. In a plain file, missing pixels get a warning of their own.
        may_end_unmarked_ = jpeg_has_multiple_scans(&state_) == 0 && state_.arith_code == 0;
    }

    [[nodiscard]] Orientation orientation() const {
        constexpr std::string_view prefix("Exif\0\0", 6);
        for (jpeg_saved_marker_ptr marker = state_.marker_list; marker != nullptr; marker = marker->next) {
            const std::string_view contents(reinterpret_cast<const char*>(marker->data), marker->data_length);
            if (contents.starts_with(prefix)) return Orientation::of_exif(contents.substr(prefix.size()));
        }
        return {};
    }

    /// A power of two, since libjpeg-turbo has vector code for no other scale.
    [[nodiscard]] unsigned reduction(Index least_height, Index least_width) const {
        Index divisor = least_height > 0 ? 8 : 1;
        while (divisor > 1 &&
               (state_.image_height < divisor * least_height || state_.image_width < divisor * least_width))
            divisor /= 2;
        return static_cast<unsigned>(divisor);
    }

    void read_rows(Picture& picture) {
        while (state_.output_scanline < state_.output_height) {
            JSAMPROW row = &picture.pixels[state_.output_scanline * picture.width * picture.channels];
            jpeg_read_scanlines(&state_, &row, 1);
        }
    }

    jpeg_decompress_struct state_{};
    jpeg_error_mgr errors_{};
    jpeg_progress_mgr progress_{};
    std::jmp_buf on_error_{};
    bool may_end_unmarked_ = false;
};

}  // namespace

Decoded decode_jpeg(std::string_view bytes, Index least_height, Index least_width) {
    return JpegDecoder().decode(bytes, least_height, least_width);
}

}  // namespace lamina
