#include <lamina/cuda/kernels/recurrent/source.h>

#include "cuda/compiles.h"

namespace lamina::test {
namespace {

using Cell = RecurrentOp::Cell;

cuda::Gpu hopper() { return {.architecture = 90, .multiprocessors = 132, .most_shared_bytes = 227 << 10}; }
cuda::Gpu ampere() { return {.architecture = 80, .multiprocessors = 108, .most_shared_bytes = 163 << 10}; }

}  // namespace

TEST_CASE("The recurrent kernels compile") {
    const bool is_forward = GENERATE(true, false);
    const auto check_level = [&](Cell cell, Index units, DataType type, const cuda::Gpu& gpu) {
        const RecurrentOp op({.cell = cell, .units = units, .bidirectional = true});
        const cuda::RecurrentPass pass{op, type, 64, is_forward, true};
        const std::optional<cuda::ResidentLayout> layout = cuda::choose_resident_layout(pass, gpu);
        check_compiles(layout ? cuda::resident_turns_source(pass, *layout) : cuda::recurrent_turn_source(pass, 2),
                       {gpu.architecture});
    };
    check_level(Cell::Lstm, 256, DataType::BF16, hopper());
    check_level(Cell::Gru, 21, DataType::F32, ampere());
    check_level(Cell::Relu, 2048, DataType::F16, ampere());
    check_compiles(cuda::sequence_pool_source(is_forward, DataType::BF16, true), {80});
}

TEST_CASE("An LSTM's weights stay on a Hopper chip up to 512 units") {
    const bool is_forward = GENERATE(true, false);
    for (Index units = 2; units <= 520; units += 2) {
        INFO(units);
        const RecurrentOp op({.units = units});
        const auto layout = cuda::choose_resident_layout({op, DataType::BF16, 128, is_forward, true}, hopper());
        CHECK(layout.has_value() == (units <= 512));
    }
}

}  // namespace lamina::test
