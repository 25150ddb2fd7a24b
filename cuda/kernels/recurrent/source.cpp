#include <lamina/cuda/kernels/recurrent/source.h>
#include <lamina/framework/core/fail.h>

#include <array>

namespace lamina::cuda {
namespace {

std::string settings_of(const RecurrentPass& pass, Index lanes) {
    constexpr std::array cells{"TanhCell", "ReluCell", "LstmCell", "GruCell"};
    const RecurrentOp::Settings& settings = pass.op.settings();
    return fmt::format(R"(using T = {};
    using Cell = lamina::{}<DeviceMath<T>>;
    static constexpr unsigned units = {}, lanes = {}, directions = {};
    static constexpr bool returns_sequence = {}, trains = {}, is_forward = {};)",
                       device_name(pass.type), cells.at(static_cast<size_t>(settings.cell)), settings.units, lanes,
                       pass.op.directions(), settings.return_sequences, pass.trains, pass.is_forward);
}

}  // namespace

KernelSource recurrent_turn_source(const RecurrentPass& pass, Index lanes) {
    return {fmt::format("#include <lamina/cuda/device/recurrent.cuh>\nstruct Level {{\n    {}\n}};",
                        settings_of(pass, lanes)),
            "recurrent_turn<Level>"};
}

KernelSource resident_turns_source(const RecurrentPass& pass, const ResidentLayout& layout) {
    return {fmt::format(R"(#include <lamina/cuda/device/resident_recurrent.cuh>
struct Level {{
    {}
    using Sum = {};
    static constexpr unsigned blocks = {}, own_units = {}, samples = {}, threads = {}, parts = {}, rounds = {};
    static constexpr int strides = {}, tiles = {}, operand_pitch = {}, sum_pitch = {};
}};)",
                        settings_of(pass, layout.lanes), device_name(layout.sum_type), layout.blocks, layout.own_units,
                        layout.samples, layout.threads, layout.parts, layout.rounds, layout.strides, layout.tiles,
                        layout.operand_pitch, layout.sum_pitch),
            "resident_turns<Level>"};
}

KernelSource sequence_pool_source(bool is_forward, DataType type, bool is_max) {
    return {"#include <lamina/cuda/device/sequence_pool.cuh>",
            fmt::format("sequence_pool_{}<{}, {}>", is_forward ? "forward" : "backward", device_name(type), is_max)};
}

}  // namespace lamina::cuda
