// The rearrangements against their naive definitions, over random geometry.

#include <lamina/lamina.h>
#include <lamina/operators/layers/normalizing.h>
#include <lamina/operators/rearrangement/batches.h>

#include "support/catch.h"
#include "support/compare.h"
#include "support/device.h"
#include "support/property.h"

#include <cmath>
#include <numeric>

namespace lamina::test {
namespace {

Shape draw_images() { return {draw(1, 3), draw(1, 12), draw(1, 12), draw(1, 8)}; }

Tensor noise(const Shape& shape, std::uint64_t seed) {
    return Tensor::copy_of(Tensor::random(shape, seed), DataType::F64);
}

double& at(const Tensor& images, Index n, Index row, Index column, Index channel) {
    const Shape& shape = images.shape;
    return images.values<double>()[((n * shape[1] + row) * shape[2] + column) * shape[3] + channel];
}

template <class Value>
Tensor tabulate(const Shape& shape, const Value& value) {
    Tensor images = Tensor::zeros(shape, DataType::F64);
    for (Index n = 0; n < shape[0]; ++n)
        for (Index row = 0; row < shape[1]; ++row)
            for (Index column = 0; column < shape[2]; ++column)
                for (Index c = 0; c < shape[3]; ++c) at(images, n, row, column, c) = value(n, row, column, c);
    return images;
}

double dot(const Tensor& a, const Tensor& b) {
    const std::span<double> values = a.values<double>();
    return std::inner_product(values.begin(), values.end(), b.values<double>().begin(), 0.0);
}

struct Passes {
    Tensor y;
    Tensor dy;
    Tensor dx;
};

/// Checks the layer's output, and that its backward pass is the adjoint: <Ax, dy> = <x, A'dy>.
Passes check_linear(const LayerDefinition& layer, const Tensor& x, const Tensor& expected) {
    Network network(x.shape.without_first(), {layer}, execution());
    ForwardPropagation forward(network);
    BackPropagation backward(network, forward, {.input_deltas = true});
    forward.propagate(x, Mode::Training);
    Passes passes{.y = Tensor::copy_of(forward.output(), DataType::F64), .dy = noise(expected.shape, 2), .dx = {}};
    RC_ASSERT(relative_error(passes.y, expected) <= tolerance(Precision::Fp32));

    backward.propagate(passes.dy);
    passes.dx = Tensor::copy_of(backward.input_delta(), DataType::F64);
    const double scale = std::sqrt(dot(expected, expected) * dot(passes.dy, passes.dy));
    RC_ASSERT(std::abs(dot(expected, passes.dy) - dot(x, passes.dx)) <= tolerance(Precision::Fp32) * scale);
    return passes;
}

/// Where an output lies in the input.
double source_of(Index o, Index input, Index output, const Resize& resize) {
    const auto ratio = [](Index a, Index b) { return b == 0 ? 0 : static_cast<double>(a) / static_cast<double>(b); };
    const double aligned = ratio(o * (input - 1), output - 1);
    if (resize.method == ResizeMethod::Nearest)
        return std::floor(resize.align_corners ? aligned + 0.5 : ratio(o * input, output));
    return resize.align_corners ? aligned : std::max(0.0, ratio((2 * o + 1) * input, 2 * output) - 0.5);
}

double interpolate(const Tensor& x, Index n, double row, double column, Index channel) {
    double total = 0;
    for (const double r : {std::floor(row), std::floor(row) + 1})
        for (const double c : {std::floor(column), std::floor(column) + 1})
            total += (1 - std::abs(row - r)) * (1 - std::abs(column - c)) *
                     at(x, n, std::min(static_cast<Index>(r), x.shape[1] - 1),
                        std::min(static_cast<Index>(c), x.shape[2] - 1), channel);
    return total;
}

Index count_tiles(Index side, Index tile, Index stride, Overhang overhang) {
    const bool pads = overhang == Overhang::Pad || (overhang == Overhang::Auto && stride == tile);
    Index count = 1;
    while (pads ? (count - 1) * stride + tile < side && count * stride < side : count * stride + tile <= side) ++count;
    return count;
}

/// Two tensors of whole numbers, which start anywhere in their memory, and what they should hold.
struct Pair {
    /// Checks that `swap` exchanges each sample i of the first with sample `partner(i)`, if any, and undoes itself.
    template <class Swap, class Partner>
    void check(const Swap& swap, const Partner& partner) const {
        const std::vector<double> old_a = a.to_vector<double>();
        const std::vector<double> old_b = b.to_vector<double>();
        std::vector<double> new_a = old_a;
        std::vector<double> new_b = old_b;
        for (Index i = 0; i < samples; ++i)
            for (Index k = 0; partner(i) >= 0 && k < width; ++k)
                std::swap(new_a[i * width + k], new_b[partner(i) * width + k]);
        swap();
        RC_ASSERT(a.to_vector<double>() == new_a && b.to_vector<double>() == new_b);
        swap();
        RC_ASSERT(a.to_vector<double>() == old_a && b.to_vector<double>() == old_b);
    }

    Index samples = draw(1, 9);
    Index width = draw(1, 5) << draw(0, 4);
    DataType type = static_cast<DataType>(draw(0, static_cast<Index>(DataType::U8)));
    Tensor memory = Tensor::copy_of(Tensor::random({2 * samples + 1, width}, 1, 0, 100, DataType::U8), type, device());
    TensorView a = memory.slice(draw(0, 1), samples);
    TensorView b = memory.slice(samples + 1, samples);
};

void check_refused(const Shape& input, const LayerDefinition& layer, const std::string& words) {
    CHECK_THROWS_WITH(Network(input, {layer}, execution()), mentions(words));
}

}  // namespace

TEST_CASE("Resizing follows its definition", "[device]") {
    check_property([] {
        const Tensor x = noise(draw_images(), 1);
        const Resize resize{.size = {draw(1, 25), draw(1, 25)},
                            .method = static_cast<ResizeMethod>(draw(0, 1)),
                            .align_corners = draw(0, 1) == 1};
        const Shape shape{x.shape[0], resize.size[0], resize.size[1], x.shape[3]};
        check_linear(resize, x, tabulate(shape, [&](Index n, Index row, Index column, Index c) {
                         return interpolate(x, n, source_of(row, x.shape[1], shape[1], resize),
                                            source_of(column, x.shape[2], shape[2], resize), c);
                     }));
    });
}

TEST_CASE("Tiling follows its definition and joining is its gradient", "[device]") {
    check_property([] {
        const Tensor x = noise(draw_images(), 1);
        const Axes image{x.shape[1], x.shape[2]};
        const Axes tile{draw(1, image[0]), draw(1, image[1])};
        const Axes stride = draw(0, 2) == 0 ? tile : Axes{draw(1, 7), draw(1, 7)};
        const auto overhang = static_cast<Overhang>(draw(0, 2));
        const Index down = count_tiles(image[0], tile[0], stride[0], overhang);
        const Index across = count_tiles(image[1], tile[1], stride[1], overhang);

        const Tensor tiles = tabulate(
            {x.shape[0] * down * across, tile[0], tile[1], x.shape[3]}, [&](Index n, Index u, Index v, Index c) {
                const Index row = n / across % down * stride[0] + u;
                const Index column = n % across * stride[1] + v;
                return row < image[0] && column < image[1] ? at(x, n / across / down, row, column, c) : 0;
            });
        const Passes cut = check_linear(ShapeToBatch{tile, stride, overhang}, x, tiles);
        check_linear(BatchToShape{image, stride, overhang}, cut.dy, cut.dx);
    });
}

TEST_CASE("Slicing follows its definition", "[device]") {
    check_property([] {
        const Tensor x = noise(draw_images(), 1);
        const Index index = draw(0, x.shape[1] - 1);
        const Tensor entry =
            tabulate({x.shape[0], 1, x.shape[2], x.shape[3]},
                     [&](Index n, Index, Index column, Index c) { return at(x, n, index, column, c); });
        check_linear(Slice{index - draw(0, 1) * x.shape[1]}, x, entry.reshaped({x.shape[0], x.shape[2], x.shape[3]}));
    });
}

TEST_CASE("Swaps exchange the chosen samples and undo themselves", "[device]") {
    check_property([] {
        const Pair pair;
        const Index start = draw(0, 3);
        const Index step = draw(1, 4);
        pair.check([&] { swap_every_other(pair.a, pair.b, start, step); },
                   [&](Index i) { return i >= start && (i - start) % step == 0 ? i : -1; });

        const Index half = pair.samples / 2;
        const Index of_a = draw(0, 1);
        const Index of_b = draw(0, 1);
        pair.check([&] { swap_halves(pair.a, static_cast<Half>(of_a), pair.b, static_cast<Half>(of_b)); },
                   [&](Index i) { return half > 0 && i / half == of_a ? i % half + of_b * half : -1; });
    });
}

TEST_CASE("Swaps take long samples and one tensor twice but no unlike tensors", "[device]") {
    const Tensor host = Tensor::random({2, 100'003}, 1);
    const Tensor x = Tensor::copy_of(host, host.type, device());
    swap_halves(x, Half::Upper, x, Half::Lower);
    CHECK(relative_error(x.slice(0, 1), host.slice(1, 1)) == 0);
    CHECK(relative_error(x.slice(1, 1), host.slice(0, 1)) == 0);

    const Tensor y = Tensor::zeros({4, 3}, DataType::F32, device());
    CHECK_THROWS_WITH(swap_every_other(x, y), mentions("[4, 3]"));
    CHECK_THROWS_WITH(swap_every_other(y, Tensor::copy_of(y, DataType::I32, device())), mentions("int32"));
    CHECK_THROWS_WITH(swap_every_other(y.slice(0, 3), y.slice(1, 3)), mentions("overlap"));
    CHECK_THROWS_WITH(swap_every_other(y, y, 0, 0), mentions("step"));
}

TEST_CASE("Planes are packed image by image", "[device]") {
    const Tensor bytes = Tensor::random({2, 3, 4, 5}, 1, 0, 256, DataType::U8);
    for (const Device source : {Device::Cpu, device()}) {
        const Tensor rows = Tensor::copy_of(bytes, DataType::U8, source).reshaped({24, 5});
        std::vector<Planes> images(2);
        for (Index plane = 0; plane < 6; ++plane) images[plane / 3].push_back(rows.slice(4 * plane, 4));
        for (const DataType type : {DataType::U8, DataType::F32}) {
            const Tensor batch = planar_batch(images, type, device());
            CHECK((batch.type == type && batch.device == device() && batch.layout == Layout::ChannelsFirst));
            CHECK(relative_error(batch, bytes) == 0);
        }
        images[1][2] = rows.slice(0, 3);
        CHECK_THROWS_WITH(planar_batch(images), mentions("image 1 has a plane of uint8 [3, 5]"));
        images[1].pop_back();
        CHECK_THROWS_WITH(planar_batch(images), mentions("image 1 has 2 plane(s)"));
    }
    const Tensor plane = Tensor::zeros({2, 2}, DataType::U8);
    CHECK_THROWS_WITH(planar_batch_to(Tensor::zeros({1, 2, 2, 1}), {{plane}}), mentions("shaped [1, 1, 2, 2]"));
    CHECK_THROWS_WITH(planar_batch({}), mentions("at least one"));
}

TEST_CASE("Group norm keeps a small variance beside a large mean", "[device]") {
    const Tensor x = Tensor::random({2, 900, 8}, 1, 999, 1001);
    const auto output = [&](const Execution& where) {
        const Network network(x.shape.without_first(), {GroupNorm{.groups = 2}}, where);
        return Tensor::copy_of(ForwardPropagation(network).predict(x), DataType::F64);
    };
    // fp32 holds the mean to about 1e-4 of the deviation.
    CHECK(relative_error(output(execution()), output({.device = Device::Cpu, .precision = Precision::Fp64})) < 3e-4);
}

TEST_CASE("Rearranging layers name what is wrong with their settings") {
    const Shape image{6, 4, 3};
    check_refused(image, Reshape{.shape = {5, -1}}, "not a multiple of 5");
    check_refused(image, Reshape{.shape = {-1, -1}}, "one that may be -1");
    check_refused(image, Reshape{.shape = {8, 8}}, "has 72 elements");
    check_refused(image, Slice{.index = 6}, "from -6 to 5");
    check_refused(image, Resize{}, "either a 'size' or");
    check_refused(image, Resize{.size = 3, .scale = 2}, "either a 'size' or");
    check_refused(image, Resize{.scale = 0.2}, "leaves nothing");
    check_refused(image, Resize{.scale = 1e30}, "too large");
    check_refused(image, Resize{.size = {2, 2, 2}}, "[height, width]");
    check_refused({6, 4}, Resize{.scale = 2}, "needs an image");
    check_refused(image, ShapeToBatch{.tile = 5}, "does not fit");
    check_refused(image, GroupNorm{.groups = 2}, "3 channels do not divide into 2 groups");

    const Network joining(image, {BatchToShape{.size = {12, 8}}}, execution());
    CHECK_THROWS_WITH(ForwardPropagation(joining).propagate(Tensor::zeros(image.batched(6))), mentions("has 4 tiles"));
}

}  // namespace lamina::test
