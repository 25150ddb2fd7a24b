#include <lamina/framework/core/fail.h>
#include <lamina/framework/tensor/convert.h>
#include <lamina/framework/tensor/random_fill.h>
#include <lamina/framework/tensor/strided/loop.h>

#include <algorithm>
#include <cmath>

namespace lamina {
namespace {

using strided::Formula;

double rounded_to(DataType type, double value) {
    alignas(double) std::array<std::byte, sizeof(double)> stored{};
    converter(DataType::F64, type)(&value, stored.data(), 1, 1);
    converter(type, DataType::F64)(stored.data(), &value, 1, 1);
    return value;
}

/// What draws are limited to, since rounding would take some of them up to `high`.
double ceiling_below(double high, double low, DataType type) {
    const auto stored = [&](double value) { return is_floating(type) ? rounded_to(type, value) : std::floor(value); };
    double step =
        std::max(std::abs(high), high - low) * (is_floating(type) && type != DataType::F64 ? 0x1p-25 : 0x1p-54);
    step = std::max(step, std::numeric_limits<double>::denorm_min());
    while (stored(high - step) >= high) step *= 2;
    return stored(high - step);
}

void draw(Formula formula, const TensorView& destination, const strided::Constants& constants) {
    if (destination.size() > max_elements)
        fail("a random fill takes at most {} elements; fill slices, each with a seed of its own", max_elements);
    strided::run({formula, &destination, {}, constants});
}

}  // namespace

void fill_uniform(const TensorView& destination, std::uint64_t seed, double low, double high) {
    const DataType type = destination.type;
    const auto is_finite = [&](double value) { return std::isfinite(value) && std::isfinite(rounded_to(type, value)); };
    if (!(low < high) || !is_finite(low) || !is_finite(high) || !std::isfinite(high - low))
        fail("cannot draw {} from [{}, {}): the range must be finite and not empty", to_string(type), low, high);
    draw(is_floating(type) ? Formula::Uniform : Formula::UniformWhole, destination,
         {.alpha1 = low,
          .alpha2 = high - low,
          .ceiling = ceiling_below(high, low, type),
          .draws = strided::Draws(seed)});
}

void fill_normal(const TensorView& destination, std::uint64_t seed, double mean, double deviation) {
    if (!std::isfinite(mean) || !std::isfinite(deviation) || deviation < 0)
        fail("a normal fill needs a finite mean and a deviation of at least 0, not {} and {}", mean, deviation);
    draw(Formula::Normal, destination, {.alpha1 = mean, .alpha2 = deviation, .draws = strided::Draws(seed)});
}

void fill_kaiming(const TensorView& destination, std::uint64_t seed, Index fan_in, double mean, double deviation) {
    if (fan_in < 1) fail("the fan-in must be at least 1, not {}", fan_in);
    const double gain = std::sqrt(2 / static_cast<double>(fan_in));
    fill_normal(destination, seed, mean * gain, deviation * gain);
}

}  // namespace lamina
