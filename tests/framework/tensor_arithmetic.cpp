#include <lamina/framework/tensor/random_fill.h>

#include "framework/tensor_support.h"

#include <algorithm>

namespace lamina::test {
namespace {

using Binary = void (*)(const TensorView&, const TensorView&, const TensorView&, Factors);

void check_binary(Binary operation, double (*formula)(double, double), const Tensor& result, const Tensor& a,
                  const Tensor& b, Factors factors) {
    INFO(to_string(result.type) << ' ' << to_string(a.shape) << ' ' << to_string(b.shape));
    const Numbers x = numbers(a);
    const Numbers y = numbers(b);
    Numbers expected = numbers(result);
    for (Index i = 0; i < result.size(); ++i)
        expected[i] = formula(factors.alpha1 * x[broadcast_index(i, result.shape, a.shape)],
                              factors.alpha2 * y[broadcast_index(i, result.shape, b.shape)]) +
                      factors.beta * expected[i];
    operation(result, a, b, factors);
    CHECK(mismatches(result, expected) == 0);
}

double sum_of(double a, double b) { return a + b; }
double product_of(double a, double b) { return a * b; }

}  // namespace

TEST_CASE("Tensors of every type add and multiply", "[device]") {
    for (const DataType type : all_types) {
        const auto draw = [&](const Shape& shape, int seed) { return drawn(shape, seed, type, 0, 4); };
        check_binary(add, sum_of, draw({3, 5, 16}, 1), draw({3, 5, 16}, 2), draw({16}, 3), {2, 3, 1});
        check_binary(multiply, product_of, draw({3, 5, 7}, 1), draw({3, 1, 7}, 2), draw({5, 1}, 3), {2, 3});
        const Tensor rows = draw({5, 71}, 1);
        check_binary(multiply, product_of, rows, rows, draw({5, 1}, 2), {});
    }
}

TEST_CASE("Tensors broadcast from either side", "[device]") {
    const std::vector<std::array<Shape, 3>> shapes{
        {Shape{}, Shape{}, Shape{}},
        {Shape{1}, Shape{1}, Shape{}},
        {Shape{40001}, Shape{40001}, Shape{1}},
        {Shape{37, 1100}, Shape{37, 1}, Shape{1100}},
        {Shape{2, 16389}, Shape{2, 1}, Shape{2, 16389}},
        {Shape{3, 130, 145}, Shape{3, 1, 145}, Shape{130, 1}},
        {Shape{3, 41, 43, 3}, Shape{3, 41, 43, 3}, Shape{3, 1, 1, 3}},
        {Shape{2, 6, 5, 8}, Shape{2, 6, 5, 8}, Shape{6, 1, 1}},
        {Shape{4, 3, 2}, Shape{2}, Shape{3, 1}},
        {Shape{2, 3, 2, 3, 2, 3, 2, 4}, Shape{2, 1, 2, 1, 2, 1, 2, 1}, Shape{3, 1, 3, 1, 3, 1, 4}},
        {Shape{3, 0, 2}, Shape{3, 0, 2}, Shape{2}},
    };
    for (const auto& [whole, a, b] : shapes) {
        check_binary(maximum, [](double x, double y) { return std::max(x, y); }, drawn(whole, 1), drawn(a, 2),
                     drawn(b, 3), {-1, 0.5, 2});
        check_binary(minimum, [](double x, double y) { return std::min(x, y); }, drawn(whole, 1, DataType::BF16),
                     drawn(b, 2, DataType::F16), drawn(a, 3, DataType::I8), {});
    }
}

TEST_CASE("Tensors compute in place and on unaligned slices", "[device]") {
    const Tensor memory = drawn({4100}, 1);
    const Tensor part(memory.slice(1, 4096), nullptr);
    const Numbers before = numbers(memory);
    check_binary(multiply, product_of, part, part, drawn({4096}, 2), {.beta = 1});
    CHECK((numbers(memory)[0] == before[0] && numbers(memory)[4097] == before[4097]));
    CHECK_THROWS_WITH(add_to(memory.slice(0, 8), memory.slice(1, 8)), mentions("overlaps"));
    CHECK_THROWS_WITH(add_to(memory.slice(0, 8), memory.slice(0, 1)), mentions("overlaps"));
}

TEST_CASE("Tensors fill and scale and take roots and complements", "[device]") {
    const Tensor result = holding({3}, Numbers(3, not_a_number));
    square_root(result, holding({3}, {1, 4, -1}), {.alpha1 = 4});
    CHECK(mismatches(result, {2, 4, not_a_number}) == 0);
    fill(result, 3);
    scale(result, 0.5);
    complement(result, holding({3}, {0, 1, 2}), {.alpha1 = 2, .beta = 2});
    CHECK(numbers(result) == Numbers{4, 2, 0});

    const Tensor bytes = holding({3}, {0, 0, 0}, DataType::U8);
    add_to(bytes, holding({3}, {-3, 2.75, 1000}));
    CHECK(numbers(bytes) == Numbers{0, 2, 255});
    scale(bytes, 0.5);
    CHECK(numbers(bytes) == Numbers{0, 1, 127});
}

TEST_CASE("Tensors keep every digit of int64 and fp64", "[device]") {
    using Longs = std::vector<std::int64_t>;
    constexpr std::int64_t big = (std::int64_t{1} << 60) + 1;
    const Tensor longs = on_device(Tensor::from({2}, Longs{big, -big}), DataType::I64);
    add(longs, longs, holding({}, {1}, DataType::I8), {.alpha1 = 3});
    CHECK(longs.to_vector<std::int64_t>() == Longs{3 * big + 1, -3 * big + 1});

    const std::vector<std::uint64_t> huge{~std::uint64_t{0} - 1};
    const Tensor larger = holding({1}, {7}, DataType::U64);
    maximum(larger, larger, on_device(Tensor::from({1}, huge), DataType::U64));
    CHECK(larger.to_vector<std::uint64_t>() == huge);

    const Tensor doubles = holding({1}, {1}, DataType::F64);
    add_to(doubles, doubles, {.alpha = 0x1p-50, .beta = 1});
    CHECK(numbers(doubles) == Numbers{1 + 0x1p-50});
}

TEST_CASE("Tensors propagate or skip NaN in minima and maxima", "[device]") {
    Tensor a = holding({3}, {not_a_number, 1, 2});
    const Tensor b = holding({3}, {5, not_a_number, 3});
    const Tensor result = Tensor::zeros_like(a);
    maximum(result, a, b);
    CHECK(mismatches(result, {not_a_number, not_a_number, 3}) == 0);
    a.propagates_nan = false;
    minimum(result, a, b);
    CHECK(numbers(result) == Numbers{5, 1, 2});
}

TEST_CASE("Tensors that do not go together are refused", "[device]") {
    const Tensor x = drawn({2, 3, 3}, 1);
    CHECK_THROWS_WITH(add_to(x, drawn({2}, 1)), mentions("cannot broadcast [2] to [2, 3, 3]"));
    CHECK_THROWS_WITH(add_to(drawn({3}, 1), x), mentions("cannot broadcast"));
    CHECK_THROWS_WITH(add_to(x, to_layout(x, Layout::ChannelsFirst)), mentions("to_layout"));
    if (device() != Device::Cpu) CHECK_THROWS_WITH(add_to(x, Tensor::zeros({3})), mentions("copy_of"));
    CHECK_THROWS_WITH(fill_uniform(x, 1, 2, 2), mentions("not empty"));
    CHECK_THROWS_WITH(fill_normal(x, 1, 0, -1), mentions("deviation"));
    CHECK_THROWS_WITH(fill_kaiming(x, 1, 0), mentions("fan-in"));
}

TEST_CASE("Tensors draw the same random values on every device", "[device]") {
    for (const DataType type : {DataType::F64, DataType::F32, DataType::BF16, DataType::I32}) {
        INFO(to_string(type));
        const Tensor host = Tensor::zeros({100, 400}, type);
        const Tensor tensor = on_device(host, type);
        for (const Tensor& each : {host, tensor}) fill_uniform(each, 5, -3, 4);
        const Numbers uniform = numbers(tensor);
        CHECK(mismatches(host, uniform) == 0);
        CHECK((std::ranges::min(uniform) >= -3 && std::ranges::min(uniform) < -2.99));
        CHECK((std::ranges::max(uniform) < 4 && std::ranges::max(uniform) >= 3));

        for (const Tensor& each : {host, tensor}) fill_normal(each, 5, 0.3, 11.7);
        CHECK(mismatches(host, numbers(tensor)) == 0);
        fill_normal(host, 6, 0.3, 11.7);
        CHECK(mismatches(host, numbers(tensor)) > host.size() / 2);
    }
}

TEST_CASE("Tensors draw from the normal distribution", "[device]") {
    const Tensor tensor = Tensor::uninitialized({200000}, DataType::F32, device());
    fill_kaiming(tensor, 1, 8, 2, 4);  // A mean of 1 and a deviation of 2.
    Numbers values = numbers(tensor);
    // Neighbours come from one point, yet must be independent.
    double covariance = 0;
    for (size_t i = 0; i < values.size(); i += 2) covariance += (values[i] - 1) * (values[i + 1] - 1) / 1e5;
    CHECK(std::abs(covariance) < 0.05);
    std::ranges::sort(values);

    // Kolmogorov and Smirnov's test, at a significance of 0.1%.
    const auto count = static_cast<double>(values.size());
    double distance = 0;
    for (size_t i = 0; i < values.size(); ++i)
        distance = std::max(distance,
                            std::abs(std::erfc((1 - values[i]) / std::sqrt(8.0)) / 2 - static_cast<double>(i) / count));
    CHECK(distance < 1.95 / std::sqrt(count));
    CHECK((values.front() < 1 - 2 * 3.8 && values.back() > 1 + 2 * 3.8));
}

}  // namespace lamina::test
