#include <lamina/framework/tensor/concat.h>
#include <lamina/framework/tensor/transpose.h>

#include "framework/tensor_support.h"

#include <algorithm>

namespace lamina::test {
namespace {

Numbers plainly_transposed(const TensorView& source, const std::vector<size_t>& axes) {
    const Numbers values = numbers(source);
    const std::vector<Index> strides = source.strides();
    Numbers result;
    for (Index i = 0; i < source.size(); ++i) {
        Index offset = 0;
        Index rest = i;
        for (size_t k = axes.size(); k-- > 0; rest /= source.shape[axes[k]])
            offset += rest % source.shape[axes[k]] * strides[axes[k]];
        result.push_back(values[offset]);
    }
    return result;
}

void check_transpose(const Shape& shape, const std::vector<size_t>& axes, DataType type) {
    const Tensor source = drawn(shape, 1, type, 0, 120);
    const Tensor result = transposed(source, axes);
    INFO(to_string(type) << to_string(shape) << " to " << to_string(result.shape));
    CHECK(mismatches(result, plainly_transposed(source, axes)) == 0);
}

}  // namespace

TEST_CASE("Tensors transpose by every permutation", "[device]") {
    std::vector<size_t> axes{0, 1, 2, 3};
    do check_transpose({3, 8, 5, 12}, axes, DataType::F32);
    while (std::ranges::next_permutation(axes).found);
    check_transpose({2, 3, 2, 3, 2, 3, 2, 3}, {7, 6, 5, 4, 3, 2, 1, 0}, DataType::F32);
    check_transpose({}, {}, DataType::F32);
    check_transpose({3, 0}, {1, 0}, DataType::F32);
}

TEST_CASE("Tensors of every width transpose across tiles", "[device]") {
    for (const DataType type : {DataType::U8, DataType::BF16, DataType::F32, DataType::I64})
        for (const Shape& shape : {Shape{2, 144, 80}, Shape{2, 131, 67}, Shape{2, 3, 2500}, Shape{2, 2500, 3}})
            check_transpose(shape, {0, 2, 1}, type);
}

TEST_CASE("Tensors blend and convert as they transpose", "[device]") {
    const Tensor source = drawn({70, 36}, 1, DataType::F16);
    const Tensor result = drawn({36, 70}, 2);
    const std::vector<size_t> axes{1, 0};
    Numbers expected = plainly_transposed(source, axes);
    std::ranges::transform(expected, numbers(result), expected.begin(),
                           [](double x, double old) { return 2 * x - old; });
    transpose_to(result, source, axes, {2, -1});
    CHECK(mismatches(result, expected) == 0);

    CHECK_THROWS_WITH(transposed(source, {1, 1}), mentions("[1, 1] are not a permutation"));
    CHECK_THROWS_WITH(transpose_to(drawn({70, 36}, 1), source, axes), mentions("gives [36, 70]"));
}

TEST_CASE("Tensors change layout", "[device]") {
    const Tensor last = drawn({2, 4, 5, 3}, 1);
    const Tensor first = to_layout(last, Layout::ChannelsFirst);
    CHECK((first.shape == Shape{2, 3, 4, 5} && first.layout == Layout::ChannelsFirst && first.device == device()));
    CHECK(mismatches(first, plainly_transposed(last, {0, 3, 1, 2})) == 0);
    CHECK(mismatches(to_layout(first, Layout::ChannelsLast), numbers(last)) == 0);
}

TEST_CASE("Tensors join and split along channels in either layout", "[device]") {
    for (const Layout layout : {Layout::ChannelsLast, Layout::ChannelsFirst}) {
        std::vector<Tensor> parts;
        Numbers expected(size_t{2} * 6 * 12);
        Index first = 0;
        for (const Index channels : {4, 1, 0, 7}) {
            const Tensor part = drawn({2, 6, channels}, channels);
            const Numbers values = numbers(part);
            for (Index i = 0; i < part.size(); ++i) expected[i / channels * 12 + first + i % channels] = values[i];
            first += channels;
            parts.push_back(to_layout(part, layout));
        }
        const std::vector<TensorView> views(parts.begin(), parts.end());
        const Tensor whole = concatenated(views);
        CHECK(mismatches(to_layout(whole, Layout::ChannelsLast), expected) == 0);

        concat_to(whole, views, {2, 1});
        split_to(views, whole, {-1, 3});
        CHECK(mismatches(concatenated(views), Numbers(expected.size())) == 0);
        CHECK_THROWS_WITH(concat_to(whole, std::span(views).first(2)), mentions("5 channels in all"));
    }
    CHECK_THROWS_WITH(concatenated(std::array<TensorView, 2>{drawn({2, 3}, 1), drawn({3, 3}, 1)}),
                      mentions("only the channels may differ"));
    CHECK_THROWS_WITH(concatenated(std::array<TensorView, 2>{drawn({2}, 1), drawn({2}, 1, DataType::I8)}),
                      mentions("int8"));
}

TEST_CASE("Tensors join and split many rows of wide pieces", "[device]") {
    const Tensor whole = drawn({701, 200}, 1);
    const Numbers values = numbers(whole);
    std::vector<Tensor> parts;
    for (const Index channels : {64, 0, 3, 133}) parts.push_back(drawn({701, channels}, 2));
    const std::vector<TensorView> views(parts.begin(), parts.end());
    split_to(views, whole);

    Index first = 0;
    for (const Tensor& part : parts) {
        const Index channels = part.shape[1];
        Numbers expected(part.size());
        for (Index i = 0; i < part.size(); ++i) expected[i] = values[i / channels * 200 + first + i % channels];
        CHECK(mismatches(part, expected) == 0);
        first += channels;
    }
    CHECK(mismatches(concatenated(views), values) == 0);
}

TEST_CASE("Tensors join and split in more parts than one launch takes", "[device]") {
    std::vector<Tensor> parts;
    Numbers expected(size_t{70} * 96);
    Index first = 0;
    for (const Index channels : {8, 40, 16, 8, 8, 16}) {
        const Numbers values = numbers(parts.emplace_back(drawn({70, channels}, first)));
        for (Index i = 0; i < 70 * channels; ++i) expected[i / channels * 96 + first + i % channels] = values[i];
        first += channels;
    }
    const std::vector<TensorView> views(parts.begin(), parts.end());
    const Tensor whole = concatenated(views);
    CHECK(mismatches(whole, expected) == 0);
    split_to(views, whole, {-1, 1});
    CHECK(mismatches(concatenated(views), Numbers(expected.size())) == 0);
}

TEST_CASE("Tensors split into one destination add up in it", "[device]") {
    const Tensor total = holding({2}, {10, 20});
    split_to(std::array<TensorView, 2>{total, total}, holding({4}, {1, 2, 3, 4}), {.beta = 1});
    CHECK(numbers(total) == Numbers{14, 26});
}

}  // namespace lamina::test
