#include <lamina/serialization/report/chart.h>

#include <algorithm>
#include <cmath>
#include <limits>

namespace lamina {
namespace {

// The drawing's size, and the edges of the plot within it.
constexpr double width = 480;
constexpr double height = 290;
constexpr double left = 62;
constexpr double right = 462;
constexpr double top = 10;
constexpr double bottom = 248;

struct Extent {
    double low = std::numeric_limits<double>::infinity();
    double high = -low;

    void include(double value) {
        low = std::min(low, value);
        high = std::max(high, value);
    }
};

/// From one round number to another, with a few in between.
class Axis {
public:
    Axis(Extent extent, double start, double end, bool is_logarithmic, double least_step = 0)
        : start_(start), end_(end), is_logarithmic_(is_logarithmic) {
        double low = scaled(extent.low);
        double high = scaled(extent.high);
        if (high - low <= 1e-6 * std::abs(high)) {
            const double margin = high == 0 ? 1 : std::abs(high) / 100;
            low -= margin;
            high += margin;
        }
        const double rough = std::max((high - low) / 6, is_logarithmic ? 1 : least_step);
        const double decade = std::pow(10, std::floor(std::log10(rough)));
        for (const double factor : {10, 5, 2, 1})
            if (factor * decade >= rough) step_ = factor * decade;
        first_ = std::floor(low / step_);
        steps_ = static_cast<int>(std::ceil(high / step_) - first_);
    }

    [[nodiscard]] double place(double value) const {
        return start_ + (end_ - start_) * (scaled(value) / step_ - first_) / steps_;
    }

    [[nodiscard]] std::vector<double> ticks() const {
        std::vector<double> values;
        for (int i = 0; i <= steps_; ++i)
            values.push_back(is_logarithmic_ ? std::pow(10, (first_ + i) * step_) : (first_ + i) * step_);
        return values;
    }

private:
    [[nodiscard]] double scaled(double value) const { return is_logarithmic_ ? std::log10(value) : value; }

    double start_;
    double end_;
    bool is_logarithmic_;
    double step_ = 1;
    double first_ = 0;
    int steps_ = 1;
};

std::string tick_label(double value) {
    if (std::abs(value) >= 1e6 && std::abs(value) < 1e9) return fmt::format("{:.7g}M", value / 1e6);
    if (std::abs(value) >= 1e4 && std::abs(value) < 1e6) return fmt::format("{:.7g}k", value / 1e3);
    return fmt::format("{:.7g}", value);
}

void draw_axes(Markup& svg, const Axis& x, const Axis& y) {
    for (const double tick : x.ticks())
        svg.add(R"(<path class="grid" d="M{0:.1f} {1}V{2}"/><text x="{0:.1f}" y="{3}" text-anchor="middle">{4}</text>)",
                x.place(tick), top, bottom, bottom + 17, tick_label(tick));
    for (const double tick : y.ticks())
        svg.add(
            R"(<path class="grid" d="M{1} {0:.1f}H{2}"/><text x="{3}" y="{0:.1f}" dy="4" text-anchor="end">{4}</text>)",
            y.place(tick), left, right, left - 8, tick_label(tick));
}

/// A dot is a line of no length with a round cap.
Markup path_through(const std::vector<Chart::Point>& points, const Axis& x, const Axis& y, bool as_dots) {
    constexpr size_t most_corners = 2000;
    const size_t stride = as_dots ? 1 : points.size() / most_corners + 1;
    Markup path;
    for (size_t i = 0; i < points.size(); ++i)
        if (i % stride == 0 || i + 1 == points.size())
            path.add("{}{:.1f} {:.1f}{}", as_dots || i == 0 ? "M" : "L", x.place(points[i].x), y.place(points[i].y),
                     as_dots ? "h0" : "");
    return path;
}

}  // namespace

Markup Chart::draw() const {
    const bool agrees = kind == Kind::Agreement;
    Extent across;
    Extent up;
    for (const Series& one : series)
        for (const Point& point : one.points) {
            across.include(point.x);
            (agrees ? across : up).include(point.y);
        }
    if (across.low > across.high) return {};
    if (kind == Kind::FromZero) up.include(0);
    const bool is_logarithmic = kind == Kind::Logarithm && up.low > 0 && up.high > 50 * up.low;
    const Axis x(across, left, right, false, agrees ? 0 : 1);
    const Axis y(agrees ? across : up, bottom, top, is_logarithmic);

    Markup svg;
    Markup legend;
    draw_axes(svg, x, y);
    svg.add(R"(<text x="{}" y="{}" text-anchor="middle">{}</text>)", (left + right) / 2, height - 5, x_name);
    for (size_t i = 0; i < series.size(); ++i) {
        const auto& [name, points] = series[i];
        if (points.empty()) continue;
        const bool as_dots = agrees || points.size() == 1;
        svg.add(R"(<path class="{} series{}" d="{}"/>)", as_dots ? "dots" : "line", i,
                path_through(points, x, y, as_dots));
        if (!name.empty()) legend.add(R"(<span><i class="series{}"></i>{}</span>)", i, name);
    }
    if (agrees) svg.add(R"(<path class="mark" d="M{} {}L{} {}"/>)", left, bottom, right, top);
    if (marked_x) svg.add(R"(<path class="mark" d="M{:.1f} {}V{}"/>)", x.place(*marked_x), top, bottom);
    if (agrees || marked_x) legend.add(R"(<span><i class="mark"></i>{}</span>)", mark_name);

    return Markup().add(R"(<figure><figcaption><b>{0}</b>{1}</figcaption>)"
                        R"(<svg viewBox="0 0 {2} {3}" role="img" aria-label="{0}">{4}</svg></figure>)",
                        title, legend, width, height, svg);
}

std::string readable(double number) {
    if (std::abs(number) < 1000 || !(std::abs(number) < 1e12)) return fmt::format("{:.4g}", number);
    return fmt::format("{}{}", number < 0 ? "-" : "", fmt::group_digits(std::llround(std::abs(number))));
}

}  // namespace lamina
