#include <lamina/framework/tensor/eigen_maps.h>
#include <lamina/framework/tensor/print.h>
#include <lamina/framework/tensor/record.h>

#include "framework/tensor_support.h"

#include <nlohmann/json.hpp>

#include <bit>

namespace lamina::test {

TEST_CASE("Tensors wrap and clone and load memory", "[device]") {
    const Tensor memory = holding({6}, {1, 2, 3, 4, 5, 6});
    const TensorView view =
        TensorView::wrap(memory.data, 24, {1, 2, 2}, DataType::F32, device(), Layout::ChannelsFirst);
    const std::array<float, 4> values{9, 8, 7, 6};
    load_bytes(view, std::as_bytes(std::span(values)));
    CHECK(numbers(memory) == Numbers{9, 8, 7, 6, 5, 6});

    const Tensor clone = Tensor::zeros_like(view);
    CHECK(summary_of(clone) == summary_of(view));
    CHECK(numbers(clone) == Numbers(4));

    CHECK_THROWS_WITH(load_bytes(memory, std::as_bytes(std::span(values))), mentions("holds 24 bytes, not 16"));
    CHECK_THROWS_WITH(TensorView::wrap(memory.data, 24, {7}), mentions("needs 28 bytes"));
    CHECK_THROWS_WITH(TensorView::wrap(memory.slice(1, 4).data, 16, {2}, DataType::F64), mentions("multiple of 8"));
}

TEST_CASE("Tensors in pinned memory are copied in order with arithmetic", "[device]") {
    const Tensor pinned = Tensor::pinned({3});
    CHECK(numbers(pinned) == Numbers(3));
    fill(pinned, 2);
    const Tensor resident = Tensor::uninitialized({3}, DataType::F32, device());
    queue_copy(pinned, resident);
    scale(resident, 4);
    queue_copy(resident, pinned);
    synchronize(device());
    CHECK(numbers(pinned) == Numbers{8, 8, 8});
}

TEST_CASE("Tensors round to the 16-bit floats as Eigen does", "[device]") {
    // Every bf16, with the values on and around each tie of both types.
    std::vector<float> values;
    for (std::uint32_t high = 0; high <= 0xffff; ++high)
        for (const std::uint32_t low : {0, 0xfff, 0x1000, 0x1001, 0x3000, 0x7fff, 0x8000, 0x8001})
            values.push_back(std::bit_cast<float>(high << 16U | low));
    const Tensor floats = on_device(Tensor::from({std::ssize(values)}, values), DataType::F32);

    const auto check = [&]<class Half>(Half, DataType type) {
        const Tensor halves = Tensor::uninitialized(floats.shape, type, device());
        add_to(halves, floats);
        const auto same = [](float rounded, float value) {
            return std::isnan(value) ? std::isnan(rounded) : rounded == static_cast<float>(Half(value));
        };
        CHECK(std::ranges::equal(halves.to_vector<float>(), values, same));
    };
    check(Eigen::half{}, DataType::F16);
    check(Eigen::bfloat16{}, DataType::BF16);
}

TEST_CASE("Tensors print", "[device]") {
    const Tensor x = holding({2, 3}, {1, 0.1, -3, 4, 5, 6});
    CHECK(summary_of(x) == "float32 [2, 3] on " + std::string(to_string(device())) +
                               ", channels_last, strides [3, 1], 24 bytes, propagates NaN");
    CHECK(values_of(x) == "[[1, 0.1, -3],\n [4, 5, 6]]");
    CHECK(values_of(x, 1) == "[[1, ..., -3],\n [4, ..., 6]]");
    CHECK(values_of(holding({}, {-7}, DataType::I8)) == "-7");
}

TEST_CASE("Tensors come back from JSON bit for bit", "[device]") {
    for (const DataType type : all_types)
        for (const Shape& shape : {Shape{}, Shape{0, 2}, Shape{5}, Shape{2, 3, 70}}) {
            // Arbitrary bytes, which include NaNs with payloads.
            const Tensor noise = Tensor::random({shape.size() * size_of(type)}, 1, 0, 256, DataType::U8);
            const TensorView host{noise.data, shape, type, Device::Cpu, Layout::ChannelsFirst, false};
            const Tensor original = on_device(host, type);
            const Json json = TensorRecord::of(original).to_JSON();
            const Tensor loaded = TensorRecord::from_JSON(Json::parse(json.dump())).build(device());
            CHECK(summary_of(loaded) == summary_of(original));
            CHECK(std::ranges::equal(TensorRecord::of(loaded).bytes.value_or(std::vector<std::byte>{}),
                                     std::as_bytes(noise.values<std::uint8_t>())));
        }
    TensorRecord record = TensorRecord::without_values(holding({2}, {1, 2}));
    record.max_shape = {8};
    record = TensorRecord::from_JSON(record.to_JSON());
    CHECK((record.max_shape == Shape{8} && numbers(record.build(device())) == Numbers(2)));
}

TEST_CASE("Tensors are not built from damaged records") {
    const auto read = [](const std::string& keys) {
        return TensorRecord::from_JSON(Json::parse(R"({"type": "uint8", "shape": [4], )" + keys + "}"));
    };
    CHECK(numbers(read(R"("data": "Zm9vYg==")").build()) == Numbers{'f', 'o', 'o', 'b'});
    CHECK_THROWS_WITH(read(R"("data": "Zm9v")"), mentions("holds 4 bytes, not 3"));
    CHECK_THROWS_WITH(read(R"("data": "")"), mentions("holds 4 bytes, not 0"));
    CHECK_THROWS_WITH(read(R"("data": "Zm9vYg=")"), mentions("groups of 4"));
    CHECK_THROWS_WITH(read(R"("data": "Zm=vYg==")"), mentions("character 3"));
    CHECK_THROWS_WITH(read(R"("data": "Zm9vYh==")"), mentions("middle of a byte"));
    CHECK_THROWS_WITH(read(R"("strides": [2])"), mentions("must be [1]"));
    CHECK_THROWS_WITH(read(R"("max_shape": [3])"), mentions("does not contain"));
    CHECK_THROWS_WITH(read(R"("layuot": 1)"), mentions("layout"));
}

TEST_CASE("Tensors share memory with Eigen") {
    const Tensor x = Tensor::zeros({2, 3, 4});
    as_eigen_tensor<float, 3>(x)(1, 0, 2) = 5;
    CHECK(as_matrix<float>(x)(3, 2) == 5);
    CHECK_THROWS_WITH((as_eigen_tensor<float, 2>(x)), mentions("2 axes"));

    Matrix<double> matrix(3, 4);
    add_to(view_of(matrix), x.slice(1, 1));
    CHECK(matrix(0, 2) == 5);
    Eigen::Tensor<float, 2, Eigen::RowMajor> tensor(3, 4);
    add_to(view_of(tensor), view_of(matrix));
    CHECK(tensor(0, 2) == 5);
}

}  // namespace lamina::test
