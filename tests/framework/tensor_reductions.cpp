#include <lamina/framework/core/parallel.h>
#include <lamina/framework/tensor/reduce.h>

#include "framework/tensor_support.h"

#include <algorithm>

namespace lamina::test {
namespace {

double statistic_of(const Numbers& values, Statistic statistic) {
    const auto sum = [&](double (*term)(double)) {
        return std::transform_reduce(values.begin(), values.end(), 0.0, std::plus{}, term);
    };
    switch (statistic) {
        case Statistic::Sum: return sum([](double x) { return x; });
        case Statistic::Mean: return sum([](double x) { return x; }) / static_cast<double>(values.size());
        case Statistic::Min: return std::ranges::min(values);
        case Statistic::Max: return std::ranges::max(values);
        case Statistic::Product: return std::reduce(values.begin(), values.end(), 1.0, std::multiplies{});
        case Statistic::L1Norm: return sum([](double x) { return std::abs(x); });
        case Statistic::L2Norm: return std::sqrt(sum([](double x) { return x * x; }));
        default: return static_cast<double>(std::ranges::max_element(values) - values.begin());
    }
}

void check_reduction(const Tensor& source, Statistic statistic, const std::vector<size_t>& axes) {
    const Tensor result = reduced(source, statistic, axes);
    INFO(to_string(source.type) << to_string(source.shape) << " to " << to_string(result.shape) << " by statistic "
                                << static_cast<int>(statistic));
    const Numbers values = numbers(source);
    std::vector<Numbers> groups(result.size());
    for (Index i = 0; i < source.size(); ++i)
        groups[broadcast_index(i, source.shape, result.shape)].push_back(values[i]);

    Numbers expected;
    for (const Numbers& group : groups) expected.push_back(statistic_of(group, statistic));
    CHECK(mismatches(result, expected) == 0);
}

void check_geometries(Statistic statistic, DataType type, double largest) {
    const std::vector<std::pair<Shape, std::vector<size_t>>> geometries{
        {{}, {}},
        {{1, 5}, {0}},
        {{70001}, {}},
        {{131072}, {}},
        {{9, 3}, {1}},
        {{130, 72}, {1}},
        {{3, 20000}, {1}},
        {{9001, 3}, {0}},
        {{1500, 64}, {0}},
        {{70, 1025}, {0}},
        {{3, 7, 5, 8}, {1, 2}},
        {{5, 6, 7, 24}, {0, 2, 3}},
        {{4, 3, 5, 7}, {0, 2}},
        {{4, 3, 5, 2}, {1, 3}},
    };
    for (const auto& [shape, axes] : geometries)
        check_reduction(drawn(shape, 1, type, -largest, largest), statistic, axes);
}

}  // namespace

TEST_CASE("Tensors sum over any axes", "[device]") { check_geometries(Statistic::Sum, DataType::F32, 5); }

TEST_CASE("Tensors average over any axes", "[device]") { check_geometries(Statistic::Mean, DataType::BF16, 5); }

TEST_CASE("Tensors find the first maximum over any axes", "[device]") {
    check_geometries(Statistic::ArgMax, DataType::F32, 2000);
    check_geometries(Statistic::ArgMax, DataType::BF16, 200);
}

TEST_CASE("Tensors of floats have every statistic", "[device]") {
    for (const DataType type : {DataType::F64, DataType::F16, DataType::BF16})
        for (int statistic = 0; statistic <= static_cast<int>(Statistic::ArgMax); ++statistic)
            for (const size_t axis : {0, 1})
                check_reduction(drawn({7, 8}, 2, type), static_cast<Statistic>(statistic), {axis});
}

TEST_CASE("Tensors of integers have every statistic", "[device]") {
    for (int statistic = 0; statistic <= static_cast<int>(Statistic::ArgMax); ++statistic) {
        check_reduction(drawn({7, 16}, 2, DataType::I8), static_cast<Statistic>(statistic), {0});
        check_reduction(drawn({7, 16}, 2, DataType::U64, 1, 4), static_cast<Statistic>(statistic), {1});
    }
    const std::vector<std::int64_t> longs{std::int64_t{1} << 60, 1};
    const Tensor sum = reduced(on_device(Tensor::from({2}, longs), DataType::I64), Statistic::Sum);
    CHECK(sum.to_vector<std::int64_t>().front() == longs[0] + 1);
}

TEST_CASE("Tensors propagate or skip NaN in reductions", "[device]") {
    constexpr double infinity = std::numeric_limits<double>::infinity();
    Tensor x =
        holding({3, 3}, {1, not_a_number, not_a_number, not_a_number, not_a_number, not_a_number, -infinity, 2, 2});
    CHECK(mismatches(reduced(x, Statistic::Max, {1}), {not_a_number, not_a_number, 2}) == 0);
    CHECK(numbers(reduced(x, Statistic::ArgMax, {1})) == Numbers{1, 0, 1});
    x.propagates_nan = false;
    CHECK(numbers(reduced(x, Statistic::Max, {1})) == Numbers{1, -infinity, 2});
    CHECK(numbers(reduced(x, Statistic::Min, {1})) == Numbers{1, infinity, -infinity});
    CHECK(numbers(reduced(x, Statistic::ArgMax, {1})) == Numbers{0, 0, 1});
}

TEST_CASE("Tensors propagate or skip NaN in long rows", "[device]") {
    Numbers values(size_t{2} * 40, not_a_number);
    std::iota(values.begin(), values.begin() + 21, 0);
    Tensor x = holding({2, 40}, values);
    CHECK(mismatches(reduced(x, Statistic::Min, {1}), {not_a_number, not_a_number}) == 0);
    CHECK(numbers(reduced(x, Statistic::ArgMax, {1})) == Numbers{21, 0});
    x.propagates_nan = false;
    CHECK(numbers(reduced(x, Statistic::Max, {1})) == Numbers{20, -std::numeric_limits<double>::infinity()});
    CHECK(numbers(reduced(x, Statistic::ArgMax, {1})) == Numbers{20, 0});
}

TEST_CASE("Tensors blend reductions and refuse senseless ones", "[device]") {
    const Tensor x = holding({2, 2}, {1, 2, 3, 4});
    const Tensor result = holding({2}, {not_a_number, not_a_number}, DataType::F64);
    reduce_to(result, x, Statistic::Sum);
    reduce_to(result, x, Statistic::Max, {.alpha = -1, .beta = 10});
    CHECK(numbers(result) == Numbers{37, 56});

    const Tensor nothing = Tensor::zeros({0, 2}, DataType::F32, device());
    CHECK(numbers(reduced(nothing, Statistic::Product, {0})) == Numbers{1, 1});
    CHECK(reduced(nothing, Statistic::Sum, {1}).empty());
    CHECK_THROWS_WITH(reduced(nothing, Statistic::Max), mentions("no minimum or maximum"));
    CHECK_THROWS_WITH(reduced(x, Statistic::Sum, {2}), mentions("no axis 2"));
    CHECK_THROWS_WITH(reduce_to(result, x, Statistic::ArgMax), mentions("int64"));
    CHECK_THROWS_WITH(reduce_to(drawn({3}, 1), x, Statistic::Sum), mentions("cannot broadcast"));
}

TEST_CASE("Tensors sum accurately and alike with any number of threads") {
    const Tensor x = Tensor::random({1 << 22}, 1, 0, 1);
    const auto sum_with = [&](int threads) {
        const ThreadCount count(threads);
        return numbers(reduced(x, Statistic::Sum)).front();
    };
    CHECK(sum_with(1) == sum_with(3));
    CHECK(sum_with(1) == Approx(statistic_of(numbers(x), Statistic::Sum)).epsilon(1e-6));
}

}  // namespace lamina::test
