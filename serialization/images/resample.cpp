#include <lamina/framework/tensor/eigen.h>
#include <lamina/serialization/images/resample.h>

#include <algorithm>
#include <cmath>

namespace lamina {
namespace {

/// For each pixel of the result along one axis, the weights of the same number of neighbouring pixels of the source.
struct Filter {
    Index taps;
    std::vector<Index> firsts;
    std::vector<float> weights;

    Filter(const Stretch& stretch, Index source_pixels) {
        const double step = stretch.length / static_cast<double>(stretch.pixels);
        const double radius = std::max(step, 1.0);
        taps = std::min(static_cast<Index>(std::ceil(2 * radius)), source_pixels);
        weights.resize(stretch.pixels * taps);
        for (Index pixel = 0; pixel < stretch.pixels; ++pixel) {
            const double centre = stretch.start + (static_cast<double>(pixel) + 0.5) * step - 0.5;
            const Index first =
                std::clamp<Index>(std::lround(std::floor(centre - radius)) + 1, 0, source_pixels - taps);
            firsts.push_back(first);

            Eigen::Map<Eigen::ArrayXf> row(&weights[pixel * taps], taps);
            for (Index tap = 0; tap < taps; ++tap)
                row[tap] =
                    static_cast<float>(std::max(0.0, radius - std::abs(static_cast<double>(first + tap) - centre)));
            row /= row.sum();
        }
    }
};

/// Mixes rows of bytes that lie `stride` apart. Two at a time, which halves the passes over `mixed`.
void mix_rows(const std::uint8_t* rows, Index stride, std::span<const float> weights, std::span<float> mixed) {
    std::ranges::fill(mixed, 0);
    for (size_t tap = 0; tap < weights.size(); tap += 2) {
        const bool has_pair = tap + 1 < weights.size();
        const std::uint8_t* upper = rows + tap * stride;
        const std::uint8_t* lower = has_pair ? upper + stride : upper;
        const float upper_weight = weights[tap];
        const float lower_weight = has_pair ? weights[tap + 1] : 0;
#pragma omp simd
        for (size_t i = 0; i < mixed.size(); ++i)
            mixed[i] += upper_weight * static_cast<float>(upper[i]) + lower_weight * static_cast<float>(lower[i]);
    }
}

// A pixel is worked on as four lanes. Those beyond its channels overlap the next pixel, which then overwrites them.
constexpr Index lanes = 4;

void mix_columns(const float* line, Index channels, const Filter& filter, float* mixed) {
    const float* weight = filter.weights.data();
    for (const Index first : filter.firsts) {
        const float* pixels = line + (first - filter.firsts.front()) * channels;
        Eigen::Array4f sum = Eigen::Array4f::Constant(0.5F);  // To round.
        for (Index tap = 0; tap < filter.taps; ++tap) sum += *weight++ * Eigen::Array4f::Map(pixels + tap * channels);
        Eigen::Array4f::Map(mixed) = sum;
        mixed += channels;
    }
}

}  // namespace

Picture resampled(const Picture& source, const Stretch& rows, const Stretch& columns) {
    const Index channels = source.channels;
    const Filter down(rows, source.height);
    const Filter across(columns, source.width);
    const Index stride = source.width * channels;
    const Index used = (across.firsts.back() + across.taps - across.firsts.front()) * channels;
    const Index row_bytes = columns.pixels * channels;

    Picture result = Picture::black(rows.pixels, columns.pixels, channels);
    std::vector<float> line(used + lanes);
    std::vector<float> mixed(row_bytes + lanes);
    for (Index row = 0; row < rows.pixels; ++row) {
        mix_rows(&source.pixels[down.firsts[row] * stride + across.firsts.front() * channels], stride,
                 std::span(down.weights).subspan(row * down.taps, down.taps), std::span(line).first(used));
        mix_columns(line.data(), channels, across, mixed.data());
        std::transform(mixed.begin(), mixed.begin() + row_bytes, &result.pixels[row * row_bytes],
                       [](float value) { return static_cast<std::uint8_t>(value); });
    }
    return result;
}

}  // namespace lamina
