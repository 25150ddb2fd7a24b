// The CPU's own matrix product: its tiles, each way of cutting it into blocks, and the weights that it keeps packed.

#include <lamina/cpu/product/product.h>
#include <lamina/framework/core/host_features.h>
#include <lamina/framework/core/parallel.h>
#include <lamina/operators/linear/eigen_product.h>

#include "operators/harness.h"
#include "support/catch.h"
#include "support/compare.h"

#include <cmath>

namespace lamina::test {
namespace {

using cpu::Format;

/// Values that bf16 holds exactly.
Tensor coarse(const Shape& shape, std::uint64_t seed) {
    return Tensor::copy_of(Tensor::random(shape, seed, -1, 1, DataType::BF16), DataType::F32);
}

float* floats(const Tensor& tensor) { return tensor.values<float>().data(); }

std::vector<Format> formats() {
    return host_features().bf16 ? std::vector{Format::Fp32, Format::Bf16} : std::vector{Format::Fp32};
}

/// In each layout and format, into a wider matrix whose other columns must stay as they are.
void check_product(Index rows, Index columns, Index depth) {
    const Tensor a = coarse({rows * depth}, 1);
    const Tensor b = coarse({depth * columns}, 2);
    const Tensor before = coarse({rows, columns + 3}, 3);
    for (const auto& [a_transposed, b_transposed] : {std::pair(false, false), {false, true}, {true, false}}) {
        cpu::Product product{.rows = rows,
                             .columns = columns,
                             .depth = depth,
                             .a = {floats(a), a_transposed ? rows : depth, a_transposed},
                             .b = {floats(b), b_transposed ? depth : columns, b_transposed},
                             .c_stride = columns + 3,
                             .adds = true};
        const Tensor expected = Tensor::copy_of(before, DataType::F32);
        add_product<float>({floats(a), product.a.stride, a_transposed}, {floats(b), product.b.stride, b_transposed},
                           {floats(expected), product.c_stride}, rows, columns, depth);

        for (const Format format : formats())
            for (const bool packs : {false, true}) {
                INFO(rows << 'x' << depth << 'x' << columns << ", transposed " << a_transposed << b_transposed
                          << ", format " << static_cast<int>(format) << ", packed " << packs);
                const Tensor packed = Tensor::uninitialized({cpu::packed_words(depth, columns, format)}, DataType::F32);
                const Tensor actual = Tensor::copy_of(before, DataType::F32);
                product.format = format;
                product.packed_b = packs ? cpu::pack(product.b, depth, columns, format, floats(packed)) : cpu::Panels{};
                product.c = floats(actual);
                cpu::multiply_in_parallel(product);
                CHECK(relative_error(actual, expected) <= tolerance(Precision::Fp32));
            }
    }
}

std::vector<Case> block_cases() {
    const auto stack = [](Index inputs, Index units, const char* activation) {
        return Graph{{inputs}, {Dense{.units = units, .activation = activation}, Dense{.units = 3}}};
    };
    return {
        {"several blocks of columns", stack(40, 1100, "gelu"), 70},
        {"several blocks of depth", stack(2300, 70, "tanh"), 61},
        {"several sums to a thread", stack(5, 20, "silu"), 9000},
        {"one row", stack(700, 530, "tanh"), 1},
        {"statistics and dropout",
         {{33}, {Dense{.units = 1030, .bias = false}, BatchNorm{.activation = "tanh"}, Dense{.units = 45}, Dropout{}}},
         101},
    };
}

}  // namespace

TEST_CASE("CPU products of every tile match Eigen's") {
    for (Index rows = 1; rows <= 17; ++rows)
        for (const Index columns : {1, 7, 16, 25, 40, 64, 83}) check_product(rows, columns, 11 + rows);
}

TEST_CASE("CPU products in blocks and on threads match Eigen's") {
    const ThreadCount threads(GENERATE(1, 3));
    check_product(150, 1090, 301);
    check_product(140, 272, 2101);
    check_product(5, 320, 900);
    check_product(70, 256, 515);
    check_product(24, 30, 9001);
}

TEST_CASE("A CPU tile product sums runs of the depth, for rows that lie anywhere") {
    const Tensor a = coarse({400}, 1);
    const Tensor b = coarse({20, 32}, 2);
    const std::vector<std::int32_t> a_rows{90, 0, 33, 7, 201, 150, 8, 64, 12};
    const std::vector<std::int32_t> c_rows{152, 0, 19, 38, 133, 114, 57, 76, 95};
    const std::vector<cpu::Run> runs{{5, 11, 9}, {40, 0, 3}};

    const Tensor expected = Tensor::zeros({9, 19}, DataType::F32);
    for (size_t i = 0; i < a_rows.size(); ++i)
        for (const cpu::Run& run : runs)
            add_product<float>({floats(a) + a_rows[i] + run.a, 3, true}, {floats(b) + Index{run.b} * 32, 32},
                               {floats(expected) + c_rows[i], 19}, 1, 19, run.depth);

    const Tensor actual = coarse({9, 19}, 3);
    cpu::multiply(cpu::TileProduct{.rows = 9,
                                   .columns = 19,
                                   .runs = runs,
                                   .a = floats(a),
                                   .a_rows = a_rows.data(),
                                   .a_step = 3,
                                   .b = cpu::Panels::in_place(floats(b), 32),
                                   .c = floats(actual),
                                   .c_rows = c_rows.data(),
                                   .prefetched = a.values<float>()});
    CHECK(relative_error(actual, expected) <= tolerance(Precision::Fp32));
}

// Too large for finite differences, which check the same operators on smaller shapes.
TEST_CASE("CPU products with epilogues on many blocks match the Eigen code") {
    for (const Case& test : block_cases()) check_against_eigen(test);
}

TEST_CASE("CPU products notice every way of changing the weights") {
    Network network({9}, {Dense{.units = 20}}, {.device = Device::Cpu});
    ForwardPropagation forward(network);
    const Tensor x = coarse({2, 9}, 1);
    const auto check = [&] {
        const Tensor actual = Tensor::copy_of(forward.predict(x), DataType::F32);
        const Network reference = network.to({.kernels = Kernels::Reference});
        CHECK(relative_error(actual, ForwardPropagation(reference).predict(x)) <= tolerance(Precision::Fp32));
    };

    check();
    network.initialize(5);
    check();
    network.set_weights(Network(network.graph(), network.execution()).get_weights());
    check();
    Trainer(network, {.loss = MeanSquaredError{}, .optimizer = Sgd{.learning_rate = 0.5}, .epochs = 1})
        .fit(Dataset(x, coarse({2, 20}, 2)));
    check();
}

// Any view can be written through, so a const operator must hand out none that is not watched.
template <class Op>
constexpr bool hands_out_parameters = requires(Op& op) { op.parameter(0); };
static_assert(hands_out_parameters<Operator> && !hands_out_parameters<const Operator>);

TEST_CASE("CPU kernels notice what is written through a view that was taken earlier") {
    const Graph graph = GENERATE(Graph{{9}, {Dense{.units = 20}}}, Graph{{4, 9}, {Conv1d{.filters = 20, .kernel = 2}}},
                                 Graph{{4, 9}, {Lstm{.units = 5}}});
    const Network network(graph, {.device = Device::Cpu});
    Operator& op = *network.layers()[0].operators()[0];
    const TensorView weight = op.parameter(0);
    const Tensor x = coarse(graph.inputs()[0].shape.batched(2), 1);
    ForwardPropagation forward(network);

    for (std::uint64_t round = 0; round < 4; ++round) {
        copy(coarse(weight.shape, round), weight);
        if (round == 2) std::ignore = op.parameter(0);
        const Tensor actual = Tensor::copy_of(forward.predict(x), DataType::F32);
        const Network reference = network.to({.kernels = Kernels::Reference});
        CHECK(relative_error(actual, ForwardPropagation(reference).predict(x)) <= tolerance(Precision::Fp32));
    }
}

TEST_CASE("CPU products follow memory that a user links to a network's operator") {
    Network network({1}, {Dense{.units = 1, .bias = false}}, {.device = Device::Cpu});
    ForwardPropagation forward(network);
    const Tensor x = Tensor::from({1, 1}, std::vector{2.F});
    std::ignore = forward.predict(x);

    float weight = 3;
    network.layers()[0].operators()[0]->link_parameters({TensorView::of(&weight, {1, 1})});
    CHECK(forward.predict(x).values<float>()[0] == 6);
    weight = 5;
    CHECK(forward.predict(x).values<float>()[0] == 10);
}

TEST_CASE("CPU products pass NaN on, and leave the caller its denormals") {
    const Precision precision = GENERATE(Precision::Fp32, Precision::Bf16);
    const Network network({40}, {Dense{.units = 70, .activation = "relu"}, Dense{.units = 20}},
                          {.device = Device::Cpu, .precision = precision});
    const Tensor x = coarse({30, 40}, 1);
    floats(x)[41] = NAN;
    ForwardPropagation forward(network);
    const std::vector<float> y = forward.predict(x).to_vector<float>();
    for (size_t i = 0; i < y.size(); ++i) CHECK(std::isnan(y[i]) == (i / 20 == 1));

    const volatile float least = std::numeric_limits<float>::min();
    CHECK(least / 2 > 0);
}

}  // namespace lamina::test
