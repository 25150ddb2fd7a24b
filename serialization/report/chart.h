#pragma once

#include <lamina/serialization/report/markup.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace lamina {

/// Lines or dots on two axes, as a figure with an SVG drawing. The page's style sheet gives the colours.
struct Chart {
    struct Point {
        double x;
        double y;
    };

    struct Series {
        std::string name;
        std::vector<Point> points{};
    };

    enum class Kind : std::uint8_t {
        Curves,     ///< Over whole numbers, such as epochs.
        Logarithm,  ///< The same, on a logarithmic axis if the values are positive and far apart.
        FromZero,
        Agreement,  ///< Dots on equal axes, with the diagonal.
    };

    std::string title;
    Kind kind = Kind::Curves;
    std::string x_name = "epoch";
    std::vector<Series> series{};
    std::optional<double> marked_x{};  ///< Gets a dashed line, named in the legend.
    std::string mark_name{};

    [[nodiscard]] Markup draw() const;
};

/// For people: four digits or so, with separators, and an exponent only at the extremes.
std::string readable(double number);

}  // namespace lamina
