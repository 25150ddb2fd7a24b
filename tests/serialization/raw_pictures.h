#pragma once

// JPEG and PNG files of the kinds that Lamina reads but does not write.

#include "raw_files.h"

#include <jpeglib.h>

#include <algorithm>
#include <cstdlib>

namespace lamina::test {

inline std::string big_endian(std::uint64_t value, size_t width) {
    const std::string bytes = little_endian(value, width);
    return {bytes.rbegin(), bytes.rend()};
}

inline std::string repeated(const std::string& text, Index times) {
    std::string result;
    for (Index i = 0; i < times; ++i) result += text;
    return result;
}

/// With the camera's make before the orientation.
inline std::string raw_exif(int orientation, bool is_big_endian) {
    const auto number = is_big_endian ? big_endian : little_endian;
    return (is_big_endian ? "MM" : "II") + number(42, 2) + number(8, 4) + number(2, 2) +  //
           number(0x010f, 2) + number(2, 2) + number(4, 4) + "Cam" + number(0, 1) +       //
           number(0x0112, 2) + number(3, 2) + number(1, 4) + number(orientation, 2) + number(0, 6);
}

struct RawPng {
    enum Kind { Grey = 0, Rgb = 2, Palette = 3, GreyAlpha = 4, Rgba = 6 };

    Index height;
    Index width;
    Kind kind;
    int depth = 8;
    std::vector<std::string> rows{};
    std::string chunks{};  ///< Between the header and the pixels.
    bool is_interlaced = false;

    static std::string chunk(const std::string& type, const std::string& data) {
        const std::string body = type + data;
        return big_endian(data.size(), 4) + body +
               big_endian(crc32_z(0, reinterpret_cast<const Bytef*>(body.data()), body.size()), 4);
    }

    [[nodiscard]] std::string bytes() const {
        std::string filtered;
        for (const std::string& row : rows) filtered += '\0' + row;
        uLongf size = compressBound(filtered.size());
        std::string compressed(size, '\0');
        REQUIRE(compress(reinterpret_cast<Bytef*>(compressed.data()), &size,
                         reinterpret_cast<const Bytef*>(filtered.data()), filtered.size()) == Z_OK);
        const std::string header = big_endian(width, 4) + big_endian(height, 4) + big_endian(depth, 1) +
                                   big_endian(kind, 1) + big_endian(is_interlaced ? 1 : 0, 3);
        return "\x89PNG\r\n\x1a\n" + chunk("IHDR", header) + chunks + chunk("IDAT", compressed.substr(0, size)) +
               chunk("IEND", "");
    }
};

struct RawJpeg {
    Index height;
    Index width;
    std::string pixels;  ///< Of 1, 3 or 4 channels.
    bool is_progressive = false;
    J_COLOR_SPACE stored_as = JCS_UNKNOWN;  ///< Otherwise libjpeg's choice.
    std::string exif{};

    /// libjpeg ends the process on an error.
    [[nodiscard]] std::string bytes() const {
        jpeg_error_mgr errors{};
        jpeg_compress_struct state{};
        state.err = jpeg_std_error(&errors);
        jpeg_create_compress(&state);
        unsigned char* buffer = nullptr;
        unsigned long size = 0;
        jpeg_mem_dest(&state, &buffer, &size);

        const Index channels = std::ssize(pixels) / height / width;
        state.image_height = static_cast<JDIMENSION>(height);
        state.image_width = static_cast<JDIMENSION>(width);
        state.input_components = static_cast<int>(channels);
        state.in_color_space = channels == 4 ? JCS_CMYK : JCS_RGB;
        if (channels == 1) state.in_color_space = JCS_GRAYSCALE;
        jpeg_set_defaults(&state);
        jpeg_set_quality(&state, 98, TRUE);
        if (stored_as != JCS_UNKNOWN) jpeg_set_colorspace(&state, stored_as);
        if (is_progressive) jpeg_simple_progression(&state);

        jpeg_start_compress(&state, TRUE);
        if (const std::string marker = std::string("Exif\0\0", 6) + exif; !exif.empty())
            jpeg_write_marker(&state, JPEG_APP0 + 1, reinterpret_cast<const JOCTET*>(marker.data()),
                              static_cast<unsigned>(marker.size()));
        for (Index row = 0; row < height; ++row) {
            auto* line = reinterpret_cast<JSAMPROW>(const_cast<char*>(&pixels[row * width * channels]));
            jpeg_write_scanlines(&state, &line, 1);
        }
        jpeg_finish_compress(&state);
        jpeg_destroy_compress(&state);
        std::string file(reinterpret_cast<const char*>(buffer), size);
        std::free(buffer);
        return file;
    }
};

}  // namespace lamina::test
