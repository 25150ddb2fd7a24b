#include <lamina/framework/core/error.h>
#include <lamina/serialization/images/read_picture.h>
#include <lamina/serialization/images/resample.h>

#include "raw_pictures.h"
#include "support/property.h"
#include "support/temporary_folder.h"

namespace lamina::test {
namespace {

using namespace std::string_literals;
using Bytes = std::vector<std::uint8_t>;

int largest_difference(const Bytes& a, const Bytes& b) {
    REQUIRE(a.size() == b.size());
    int largest = 0;
    for (size_t i = 0; i < a.size(); ++i) largest = std::max(largest, std::abs(a[i] - b[i]));
    return largest;
}

Picture read_from(const std::string& file) { return read_picture(TemporaryFolder().write("a.jpg", file)); }

Bytes read_from(const std::string& file, const Shape& shape, Framing framing = Framing::Crop) {
    return read_picture(TemporaryFolder().write("a.jpg", file), shape, framing).pixels;
}

std::string noise(Index bytes) { return bytes_of(Tensor::random({bytes}, 1, 0, 256, DataType::U8)); }

/// A grey picture of 2 by 3 squares, each with the given side, that get brighter in reading order.
std::vector<std::string> six_squares(Index side) {
    std::vector<std::string> rows(2 * side);
    for (Index row = 0; row < 2 * side; ++row)
        for (Index square = 0; square < 3; ++square)
            rows[row].append(side, static_cast<char>(10 + 40 * (row / side * 3 + square)));
    return rows;
}

std::string joined(const std::vector<std::string>& rows) {
    std::string pixels;
    for (const std::string& row : rows) pixels += row;
    return pixels;
}

}  // namespace

TEST_CASE("Every kind of mid-grey picture gives mid-grey, in the channels asked for") {
    const auto png = [](RawPng::Kind kind, int depth, const std::string& pixel, const std::string& chunks = {}) {
        return RawPng{3, 5, kind, depth, std::vector(3, repeated(pixel, 5)), chunks}.bytes();
    };
    const auto jpeg = [](const std::string& pixel, bool is_progressive = false, J_COLOR_SPACE space = JCS_UNKNOWN) {
        return RawJpeg{20, 30, repeated(pixel, 600), is_progressive, space}.bytes();
    };
    const std::map<std::string, std::string> files{
        {"grey", png(RawPng::Grey, 8, "\x80")},
        {"RGB", png(RawPng::Rgb, 8, "\x80\x80\x80")},
        {"opaque RGBA", png(RawPng::Rgba, 8, "\x80\x80\x80\xff")},
        {"black, half transparent", png(RawPng::GreyAlpha, 8, "\0\x7f"s)},
        {"palette", png(RawPng::Palette, 8, "\1", RawPng::chunk("PLTE", "\1\2\3\x80\x80\x80"))},
        {"transparent palette",
         png(RawPng::Palette, 8, "\0"s, RawPng::chunk("PLTE", "\0\0\0"s) + RawPng::chunk("tRNS", "\x7f"))},
        {"16-bit grey", png(RawPng::Grey, 16, "\x80\x01")},
        {"16-bit RGBA", png(RawPng::Rgba, 16, "\x80\x01\x80\x01\x80\x01\xff\xff")},
        {"with a gamma", png(RawPng::Grey, 8, "\x80", RawPng::chunk("gAMA", big_endian(100'000, 4)))},
        {"grey JPEG", jpeg("\x80")},
        {"RGB JPEG", jpeg("\x80\x80\x80", false, JCS_RGB)},
        {"progressive", jpeg("\x80\x80\x80", true)},
        {"CMYK", jpeg("\xff\xff\xff\x80")},
        {"YCCK", jpeg("\x80\x80\x80\xff", false, JCS_YCCK)},
    };
    for (const auto& [kind, file] : files)
        for (const Index channels : {1, 3}) {
            CAPTURE(kind, channels);
            CHECK(largest_difference(read_from(file, {4, 4, channels}), Bytes(16 * channels, 128)) <= 1);
        }
}

TEST_CASE("Colours, packed bits and interlaced rows are read") {
    const std::string orange = RawJpeg{8, 8, repeated("\xf0\x80\x10", 64)}.bytes();
    CHECK(largest_difference(read_from(orange, {1, 1, 3}), {240, 128, 16}) <= 1);
    CHECK(largest_difference(read_from(orange, {1, 1, 1}), {149}) <= 1);
    CHECK(largest_difference(read_from(RawJpeg{8, 8, repeated("\xf0\x80\x10\x80", 64)}.bytes(), {1, 1, 3}),
                             {120, 64, 8}) <= 1);
    CHECK(read_from(RawPng{1, 3, RawPng::Grey, 1, {"\xa0"}}.bytes()).pixels == Bytes{255, 0, 255});
    CHECK(read_from(RawPng{2, 2, RawPng::Grey, 8, {"\1", "\2", "\3\4"}, {}, true}.bytes()).pixels == Bytes{1, 2, 3, 4});
}

TEST_CASE("A picture stands as its Exif orientation says") {
    // From Pillow's exif_transpose.
    const std::vector<Bytes> upright{{10, 50, 90, 130, 170, 210}, {90, 50, 10, 210, 170, 130},
                                     {210, 170, 130, 90, 50, 10}, {130, 170, 210, 10, 50, 90},
                                     {10, 130, 50, 170, 90, 210}, {130, 10, 170, 50, 210, 90},
                                     {210, 90, 170, 50, 130, 10}, {90, 210, 50, 170, 10, 130}};
    for (int orientation = 1; orientation <= 8; ++orientation) {
        CAPTURE(orientation);
        const Shape shape = orientation <= 4 ? Shape{2, 3, 1} : Shape{3, 2, 1};
        const std::string exif = raw_exif(orientation, orientation % 2 == 0);
        const std::string jpeg =
            RawJpeg{.height = 16, .width = 24, .pixels = joined(six_squares(8)), .exif = exif}.bytes();
        CHECK(largest_difference(read_from(jpeg, shape), upright[orientation - 1]) <= 1);
        CHECK(read_picture_shape(TemporaryFolder().write("a", jpeg)) == Shape{8 * shape[0], 8 * shape[1], 1});

        const Picture png =
            read_from(RawPng{2, 3, RawPng::Grey, 8, six_squares(1), RawPng::chunk("eXIf", exif)}.bytes());
        CHECK(png.pixels == upright[orientation - 1]);
        CHECK(png.height == shape[0]);
    }
}

TEST_CASE("Resizing gives Pillow's values") {
    const Picture row{1, 7, 1, {0, 255, 10, 200, 30, 90, 160}};
    CHECK(resampled(row, {0, 1, 1}, {0, 7, 3}).pixels == Bytes{111, 112, 102});
    CHECK(resampled(row, {0, 1, 1}, {1.5, 4, 6}).pixels == Bytes{173, 10, 137, 143, 30, 70});
    CHECK(resampled({7, 1, 1, row.pixels}, {0, 7, 3}, {0, 1, 1}).pixels == Bytes{111, 112, 102});
}

TEST_CASE("Shrinking does not alias, and crops or stretches") {
    // Pillow gives these values.
    const std::string stripes = RawPng{90, 90, RawPng::Grey, 8, std::vector(90, repeated("\0\xff"s, 45))}.bytes();
    CHECK(read_from(stripes, {1, 10, 1}, Framing::Stretch) == Bytes{122, 129, 126, 129, 126, 129, 126, 129, 126, 133});

    const std::string wide = RawPng{1, 3, RawPng::Grey, 8, {"\0\xfa\0"s}}.bytes();
    CHECK(read_from(wide, {1, 1, 1}, Framing::Crop) == Bytes{250});
    CHECK(read_from(wide, {1, 1, 1}, Framing::Stretch) == Bytes{107});
}

TEST_CASE("A JPEG decoded at a reduced scale keeps its geometry") {
    // Sizes that 8 does not divide.
    std::string ramps;
    for (int row = 0; row < 203; ++row)
        for (int column = 0; column < 251; ++column) ramps += {static_cast<char>(row), static_cast<char>(column), 0};
    const std::string file = RawJpeg{203, 251, ramps, false, JCS_RGB}.bytes();
    const Picture whole = read_from(file);
    for (const Index side : {20, 40, 90})
        CHECK(largest_difference(read_from(file, {side, side, 3}),
                                 resampled(whole, {0, 203, side}, {24, 203, side}).pixels) <= 2);
}

TEST_CASE("Damage is an error that names the file, and a camera's quirks are not") {
    const std::string plain = RawJpeg{64, 64, noise(64L * 64 * 3)}.bytes();
    const std::string progressive = RawJpeg{64, 64, noise(64L * 64 * 3), true}.bytes();
    const std::string png = RawPng{8, 64, RawPng::Grey, 8, std::vector(8, noise(64))}.bytes();
    std::string flipped = png;
    flipped[60] ^= 1;
    for (const std::string& file : {plain.substr(0, plain.size() / 2), plain.substr(0, 100), png.substr(0, 80), flipped,
                                    progressive.substr(0, progressive.rfind("\xff\xc4")), "<html>"s, ""s})
        CHECK_THROWS_WITH(read_from(file, {8, 8, 3}), mentions("a.jpg: "));

    const Bytes pixels = read_from(plain).pixels;
    std::string padded = plain;
    padded.insert(plain.find("\xff\xda"), "\0\0"s);
    for (const std::string& file : {plain + "a motion photo's video", plain.substr(0, plain.size() - 2), padded})
        CHECK(read_from(file).pixels == pixels);
}

TEST_CASE("A header that claims a huge picture is refused at once") {
    CHECK_THROWS_WITH(read_from(RawPng{1, 2'000'000, RawPng::Grey}.bytes()), mentions("over the limit of 65500"));
    CHECK_THROWS_WITH(read_from(RawPng{20'000, 20'000, RawPng::Rgba}.bytes()), mentions("300 million"));
    CHECK_THROWS_WITH(read_from(RawPng{17'000, 17'000, RawPng::Rgba}.bytes()), mentions("bytes cannot hold"));
    std::string jpeg = RawJpeg{8, 8, noise(64)}.bytes();
    jpeg.replace(jpeg.find("\xff\xc0") + 5, 4, big_endian(60'000, 2) + big_endian(60'000, 2));
    CHECK_THROWS_WITH(read_from(jpeg), mentions("60000 by 60000"));
}

TEST_CASE("A mutated picture is read whole or refused") {
    const std::string exif = raw_exif(6, true);
    const std::vector files{RawJpeg{.height = 9, .width = 17, .pixels = noise(9L * 17 * 3), .exif = exif}.bytes(),
                            RawJpeg{9, 17, noise(9L * 17 * 4), true}.bytes(),
                            RawPng{2, 3, RawPng::Grey, 8, six_squares(1), RawPng::chunk("eXIf", exif)}.bytes()};
    check_property([&] {
        std::string file = files[draw(0, 2)];
        for (Index i = draw(1, 4); i > 0; --i) file[draw(0, std::ssize(file) - 1)] = static_cast<char>(draw(0, 255));
        const Shape shape{draw(1, 20), draw(1, 20), 3};
        try {
            RC_ASSERT(std::ssize(read_from(file, shape)) == shape.size());
        } catch (const Error& error) {
            RC_ASSERT(std::string(error.what()).find("a.jpg: ") != std::string::npos);
        }
    });
}

}  // namespace lamina::test
