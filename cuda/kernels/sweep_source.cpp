#include <lamina/cuda/kernels/sources.h>
#include <lamina/framework/core/fail.h>

#include <algorithm>

namespace lamina::cuda {
namespace {

using Instruction = SweepProgram::Instruction;
using Stage = SweepProgram::Stage;

const char* spelling(Operation operation) {
    switch (operation) {
        case Operation::Add: return "{} + {}";
        case Operation::Subtract: return "{} - {}";
        case Operation::Multiply: return "{} * {}";
        case Operation::Divide: return "{} / {}";
        case Operation::Negate: return "-{}";
        case Operation::Abs: return "fabsf({})";
        case Operation::Sqrt: return "sqrtf({})";
        case Operation::Exp: return "expf({})";
        case Operation::Expm1: return "expm1f({})";
        case Operation::Log: return "logf({})";
        case Operation::Log1p: return "log1pf({})";
        case Operation::Tanh: return "tanhf({})";
        case Operation::Erf: return "erff({})";
        case Operation::IfLess: return "{} < {} ? {} : {}";
        case Operation::IfLessOrEqual: return "{} <= {} ? {} : {}";
        default: fail("operation {} is not arithmetic", static_cast<int>(operation));
    }
}

/// Instruction i has the argument `a<i>` and the value `v<i>`; store k has the argument `s<k>`.
class SweepWriter {
public:
    SweepWriter(const SweepProgram& program, Index lanes)
        : program_(program), instructions_(program.instructions), lanes_(lanes), sums_(program.find(Operation::Sum)) {}

    std::string write() {
        line("#include <lamina/cuda/device/sweep.cuh>");
        write_signature();
        line("Sweep<{}, {}, {}> sweep(rows, packs_in_row);", lanes_, sums_.size(), program_.channels == 1);
        write_channel_values();
        write_elements();
        if (program_.has_ending()) write_ending();
        line("}}");
        return std::move(text_);
    }

private:
    template <class... Arguments>
    void line(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
        text_ += fmt::format(format, std::forward<Arguments>(arguments)...) + '\n';
    }

    [[nodiscard]] std::string value(size_t i) const {
        return fmt::format("v{}{}", i, instructions_[i].stage == Stage::Before ? "[lane]" : "");
    }

    [[nodiscard]] std::string expression(size_t i) const {
        const Instruction& instruction = instructions_[i];
        switch (instruction.operation) {
            case Operation::Constant: return fmt::format("a{}", i);
            case Operation::Scalar: return fmt::format("static_cast<float>(a{0}[offset{0}])", i);
            case Operation::Channel: return fmt::format("static_cast<float>(a{0}[offset{0} + sweep.channel(lane)])", i);
            case Operation::Element: return fmt::format("packs.p{}[lane]", i);
            case Operation::Random: return fmt::format("random{}.uniform(index * {} + lane)", i, lanes_);
            case Operation::Sum:
                return fmt::format("sweep.total({}, lane)", std::ranges::find(sums_, i) - sums_.begin());
            default: break;
        }
        std::array<std::string, 4> operands;
        for (size_t k = 0; k < instruction.operands.size(); ++k) operands.at(k) = value(instruction.operands[k]);
        return fmt::format(fmt::runtime(spelling(instruction.operation)), operands[0], operands[1], operands[2],
                           operands[3]);
    }

    void write_signature() {
        line("__global__ void __launch_bounds__(block_size) run_sweep(");
        line("unsigned rows, unsigned packs_in_row, float* partial_sums, unsigned* arrivals");
        for (size_t i = 0; i < instructions_.size(); ++i) {
            if (instructions_[i].tensor)
                line(", const {0}* a{1}, unsigned offset{1}", device_name(instructions_[i].tensor->type), i);
            if (instructions_[i].operation == Operation::Constant) line(", float a{}", i);
        }
        for (size_t k = 0; k < program_.stores.size(); ++k)
            line(", {}* s{}", device_name(program_.stores[k].tensor->type), k);
        for (size_t k = 0; k < program_.increments.size(); ++k) line(", long long* counter{0}, long long amount{0}", k);
        line(") {{");
    }

    void write_channel_values() {
        for (size_t i = 0; i < instructions_.size(); ++i) {
            if (instructions_[i].stage == Stage::Before)
                line("float v{0}[{1}]; unrolled<{1}>([&](int lane) {{ v{0}[lane] = {2}; }});", i, lanes_,
                     expression(i));
            if (instructions_[i].operation == Operation::Random)
                line("const auto random{0} = lamina::RandomSequence(a{0}[0]).branch(a{0}[1]).branch(offset{0});", i);
        }
    }

    void write_values(Stage stage) {
        for (size_t i = 0; i < instructions_.size(); ++i)
            if (instructions_[i].stage == stage) line("const float v{} = {};", i, expression(i));
    }

    template <class Action>
    void for_each_store(bool per_element, const Action& action) {
        for (size_t k = 0; k < program_.stores.size(); ++k)
            if (program_.stores[k].per_element() == per_element) action(k, program_.stores[k]);
    }

    void write_elements() {
        const std::vector<size_t> loads = program_.find(Operation::Element);
        line("struct Packs {{");
        for (const size_t i : loads) line("Pack<{}, {}> p{};", device_name(instructions_[i].tensor->type), lanes_, i);
        line("}};");

        // Enough loads in flight to cover the latency of memory, and no more than the registers hold.
        const size_t depth = loads.size() <= 2 ? 4 : 2;
        line("sweep.for_each_pack<{}>([&](unsigned index) {{ return Packs{{", depth);
        for (const size_t i : loads) line("load<{}>(a{}, index),", lanes_, i);
        line("}}; }}, [&](unsigned index, const Packs& packs) {{");

        for_each_store(true, [&](size_t k, const auto& store) {
            line("Pack<{}, {}> r{};", device_name(store.tensor->type), lanes_, k);
        });
        line("unrolled<{}>([&](int lane) {{", lanes_);
        write_values(Stage::Element);
        for (size_t sum = 0; sum < sums_.size(); ++sum)
            line("sweep.add({}, lane, {});", sum, value(instructions_[sums_[sum]].operands[0]));
        for_each_store(true, [&](size_t k, const auto& store) { line("r{}.set(lane, {});", k, value(store.value)); });
        line("}});");
        for_each_store(true, [&](size_t k, const auto&) { line("store(s{0}, index, r{0});", k); });
        line("}});");
    }

    void write_ending() {
        line("sweep.finish(partial_sums, arrivals, [&](int lane) {{");
        write_values(Stage::After);
        for_each_store(false, [&](size_t k, const auto& store) {
            line("s{}[sweep.channel(lane)] {} static_cast<{}>({});", k,
                 store.kind == Sweep::Store::Kind::Total ? "+=" : "=", device_name(store.tensor->type),
                 value(store.value));
        });
        for (size_t k = 0; k < program_.increments.size(); ++k)
            line("if (sweep.channel(lane) == 0) *counter{0} += amount{0};", k);
        line("}});");
    }

    const SweepProgram& program_;
    const std::vector<Instruction>& instructions_;
    Index lanes_;
    std::vector<size_t> sums_;
    std::string text_;
};

}  // namespace

KernelSource sweep_source(const SweepProgram& program, Index lanes) {
    return {SweepWriter(program, lanes).write(), "run_sweep"};
}

}  // namespace lamina::cuda
