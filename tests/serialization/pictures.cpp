#include <lamina/serialization/picture_file.h>

#include "support/catch.h"
#include "support/temporary_folder.h"

#include <jpeglib.h>
#include <png.h>

#include <cmath>

namespace lamina::test {
namespace {

using Bytes = std::vector<std::uint8_t>;

Picture read_png(const Path& path) {
    png_image image{};
    image.version = PNG_IMAGE_VERSION;
    REQUIRE(png_image_begin_read_from_file(&image, path.c_str()) != 0);
    Picture picture = Picture::black(image.height, image.width, PNG_IMAGE_PIXEL_CHANNELS(image.format));
    REQUIRE(png_image_finish_read(&image, nullptr, picture.pixels.data(), 0, nullptr) != 0);
    return picture;
}

/// libjpeg ends the process on an error.
Picture decode_jpeg(const std::string& bytes) {
    jpeg_error_mgr errors{};
    jpeg_decompress_struct state{};
    state.err = jpeg_std_error(&errors);
    jpeg_create_decompress(&state);
    jpeg_mem_src(&state, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
    REQUIRE(jpeg_read_header(&state, TRUE) == JPEG_HEADER_OK);
    REQUIRE(jpeg_start_decompress(&state));
    Picture picture = Picture::black(state.output_height, state.output_width, state.output_components);
    for (Index row = 0; row < picture.height; ++row) {
        JSAMPROW pixels = &picture.pixels[row * picture.width * picture.channels];
        REQUIRE(jpeg_read_scanlines(&state, &pixels, 1) == 1);
    }
    jpeg_destroy_decompress(&state);
    return picture;
}

}  // namespace

TEST_CASE("Grey pictures span the tensor's range in either layout") {
    Tensor x = Tensor::from<float>({1, 2, 1, 2}, {-1, 0, 1, 3});
    CHECK(grey_pictures(x).cells.at(0).pixels == Bytes{0, 127});
    CHECK(grey_pictures(x).cells.at(1).pixels == Bytes{63, 255});
    x.layout = Layout::ChannelsFirst;
    CHECK(grey_pictures(x).cells.at(0).pixels == Bytes{0, 63});
    CHECK(grey_pictures(x).cells.at(0).width == 2);

    CHECK(grey_pictures(Tensor::from<float>({1, 1, 2, 1}, {4, 4})).cells.at(0).pixels == Bytes{0, 0});
    CHECK(grey_pictures(Tensor::from<std::uint8_t>({1, 1, 2, 1}, {3, 90})).cells.at(0).pixels == Bytes{3, 90});
    CHECK(grey_pictures(Tensor::from<double>({1, 1, 2, 1}, {1e308, -1e308})).cells.at(0).pixels == Bytes{255, 0});
    CHECK_THROWS_WITH(grey_pictures(Tensor::zeros({2, 2})), mentions("four axes"));
    CHECK_THROWS_WITH(grey_pictures(Tensor::from<float>({1, 1, 1, 1}, {NAN})), mentions("NaN"));
}

TEST_CASE("Signed pictures run from green through white to purple") {
    CHECK(signed_pictures(Tensor::from<float>({1, 1, 4, 1}, {-2, 0, 1, 2})).cells.at(0).pixels ==
          Bytes{0, 255, 0, 255, 255, 255, 192, 128, 192, 128, 0, 128});
    CHECK(signed_pictures(Tensor::zeros({1, 1, 1, 1})).cells.at(0).pixels == Bytes{255, 255, 255});
}

TEST_CASE("A mosaic has samples downward and channels across") {
    PictureGrid grid = grey_pictures(Tensor::from<std::uint8_t>({2, 1, 1, 2}, {1, 2, 3, 4}));
    const Picture whole = mosaic(grid, {.column_gap = 2, .row_gap = 1});
    CHECK(whole.width == 4);
    CHECK(whole.pixels == Bytes{1, 0, 0, 2, 0, 0, 0, 0, 3, 0, 0, 4});
    CHECK(enlarged(mosaic(grid, {0, 0}), 2).pixels == Bytes{1, 1, 2, 2, 1, 1, 2, 2, 3, 3, 4, 4, 3, 3, 4, 4});

    grid.columns = 1;
    CHECK(mosaic(grid).height == 7);
    CHECK(mosaic(grid, {.transpose_if_tall = true}).width == 7);
    CHECK_THROWS_WITH(mosaic(grid, {.row_gap = -1}), mentions("gap between rows"));
    grid.cells.push_back(whole);
    CHECK_THROWS_WITH(mosaic(grid), mentions("one size"));
}

TEST_CASE("Pictures come back from their files") {
    const TemporaryFolder folder;
    const Tensor x = Tensor::random({2, 3, 2, 3}, 1);
    for (const PictureGrid& grid : {grey_pictures(x), signed_pictures(x)}) {
        const Picture picture = enlarged(mosaic(grid), 16);
        write_picture(folder / "a.PNG", picture);
        CHECK(read_png(folder / "a.PNG").width == picture.width);
        CHECK((read_png(folder / "a.PNG").pixels == picture.pixels));

        CHECK(write_numbered_jpeg(folder / "b", "c", 7, picture) == folder / "b/c/7.jpg");
        const Picture lossy = decode_jpeg(folder.read("b/c/7.jpg"));
        REQUIRE(lossy.pixels.size() == picture.pixels.size());
        Index error = 0;
        for (size_t i = 0; i < lossy.pixels.size(); ++i) error += std::abs(lossy.pixels[i] - picture.pixels[i]);
        CHECK(error < 4 * std::ssize(lossy.pixels));
    }
}

TEST_CASE("A picture that cannot be written leaves the old file") {
    const TemporaryFolder folder;
    const Picture dot = Picture::black(1, 1, 1);
    const Path old = folder.write("old.jpg", "old");
    CHECK_THROWS_WITH(write_picture(old, Picture::black(1, 70'000, 1)), mentions("old.jpg") && mentions("65500"));
    CHECK_THROWS_WITH(write_picture(folder / "a.png", Picture::black(1, 2'000'000, 1)), mentions("pixels a side"));
    CHECK_THROWS_WITH(write_picture(old, {.height = 2, .width = 2}), mentions("needs 4 bytes"));
    CHECK_THROWS_WITH(write_picture(folder / "a.gif", dot), mentions(".png"));
    CHECK_THROWS_WITH(write_picture(folder / "absent/a.png", dot), mentions("No such file"));
    CHECK_THROWS_WITH(write_numbered_jpeg(old, "below", 0, dot), mentions("cannot make the folder"));
    CHECK(folder.names() == std::vector<std::string>{"old.jpg"});
    CHECK(folder.read("old.jpg") == "old");
}

}  // namespace lamina::test
