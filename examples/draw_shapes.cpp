// Draws pictures to try image training on: a disc, a ring or a cross, in any colour, size and place.
//
//     draw_shapes FOLDER [COUNT FOR EACH CLASS] [SEED]

#include <lamina/lamina.h>

#include <cmath>
#include <iostream>
#include <random>

using namespace lamina;

namespace {

/// `x` and `y` are from the shape's centre, in its radii.
bool covers(const std::string& shape, double x, double y) {
    const double distance = std::hypot(x, y);
    if (shape == "cross") return distance < 1 && std::min(std::abs(x), std::abs(y)) < 0.25;
    return distance < 1 && (shape == "disc" || distance > 0.6);
}

Picture draw(const std::string& shape, std::mt19937& random) {
    const auto between = [&](int least, int most) { return std::uniform_int_distribution(least, most)(random); };
    const int height = between(32, 40);
    const int width = between(32, 48);
    const int centre_row = height / 2 + between(-5, 5);
    const int centre_column = width / 2 + between(-5, 5);
    const double radius = between(7, 12);
    const std::array ink{between(120, 215), between(120, 215), between(120, 215)};
    const std::array paper{between(0, 80), between(0, 80), between(0, 80)};

    Picture picture = Picture::black(height, width, 3);
    auto byte = picture.pixels.begin();
    for (int row = 0; row < height; ++row)
        for (int column = 0; column < width; ++column)
            for (const int level :
                 covers(shape, (column - centre_column) / radius, (row - centre_row) / radius) ? ink : paper)
                *byte++ = static_cast<std::uint8_t>(level + between(0, 40));
    return picture;
}

}  // namespace

int main(int count, char** arguments) try {
    if (count < 2) throw Error("name a folder for the pictures");
    const int each = count > 2 ? std::stoi(arguments[2]) : 100;
    std::mt19937 random(count > 3 ? std::stoul(arguments[3]) : 0);
    for (const char* shape : {"cross", "disc", "ring"})
        for (int index = 0; index < each; ++index) write_numbered_jpeg(arguments[1], shape, index, draw(shape, random));
} catch (const std::exception& error) {
    std::cerr << "Error: " << error.what() << '\n';
    return 1;
}
