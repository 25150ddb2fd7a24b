#include <lamina/cuda/kernels/formula_printer.h>
#include <lamina/cuda/kernels/sizes.h>
#include <lamina/framework/core/fail.h>

#include <algorithm>
#include <cmath>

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

/// The hardware's own approximation, where there is one. Its error is lost in the rounding to bf16.
const char* quick_spelling(Operation operation) {
    if (operation == Operation::Tanh) return "quick_tanh({})";
    if (operation == Operation::Exp) return "__expf({})";
    return operation == Operation::Divide ? "__fdividef({}, {})" : spelling(operation);
}

bool stores_only_bf16(const SweepProgram& program) {
    return std::ranges::any_of(program.stores, &SweepProgram::Store::per_element) &&
           std::ranges::all_of(program.stores, [&](const SweepProgram::Store& store) {
               return !store.per_element() || store.tensor->type == DataType::BF16 || program.is_mask(store.tensor);
           });
}

std::string filled(const char* pattern, const std::vector<std::string>& operands) {
    std::array<std::string, 4> padded;
    std::ranges::copy(operands, padded.begin());
    return fmt::format(fmt::runtime(pattern), padded[0], padded[1], padded[2], padded[3]);
}

/// Instruction i has the member `a<i>` and the value `v<i>`; store k has the member `s<k>`.
class FormulaPrinter {
public:
    FormulaPrinter(const SweepProgram& program, const FormulaLayout& layout)
        : program_(program),
          instructions_(program.instructions),
          layout_(layout),
          sums_(program.find(Operation::Sum)),
          loads_(program.find(Operation::Element)) {
        std::erase_if(loads_, [&](size_t i) { return instructions_[i].tensor == layout.given; });
    }

    std::string print(std::string_view name) {
        line("#include <lamina/cuda/device/formulas.cuh>");
        line("struct {} {{", name);
        line("static constexpr int lanes = {}, sum_count = {}, load_count = {};", layout_.lanes, sums_.size(),
             std::ranges::count_if(loads_, [&](size_t i) { return !is_mask(i); }));
        line("static constexpr bool one_channel = {}, has_ending = {};", program_.channels == 1, program_.has_ending());
        print_members();
        print_channel();
        print_reads();
        print_compute();
        print_end();
        line("}};");
        return std::move(text_);
    }

private:
    template <class... Arguments>
    void line(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
        text_ += fmt::format(format, std::forward<Arguments>(arguments)...) + '\n';
    }

    [[nodiscard]] std::string value(size_t i) const {
        return fmt::format("{}v{}", instructions_[i].stage == Stage::Before ? "own." : "", i);
    }

    [[nodiscard]] bool packs_cross_rows() const {
        return program_.channels > 1 && program_.channels % layout_.lanes != 0;
    }

    /// Whether the values for a pack of channels take one load. A tensor that has no memory yet will get it aligned.
    [[nodiscard]] bool is_packed(size_t i) const {
        const Instruction& read = instructions_[i];
        const auto address = std::bit_cast<std::intptr_t>(read.tensor->data);
        return !packs_cross_rows() && (address + read.offset() * size_of(read.tensor->type)) % cell_bytes == 0;
    }

    [[nodiscard]] std::string expression(size_t i) const {
        const Instruction& instruction = instructions_[i];
        switch (instruction.operation) {
            case Operation::Constant:
                return instruction.constant == 0 && !std::signbit(instruction.constant) ? "0" : fmt::format("a{}", i);
            case Operation::Scalar: return fmt::format("static_cast<float>(a{0}[offset{0}])", i);
            case Operation::Channel:
                return is_packed(i) ? fmt::format("c{}[lane]", i)
                                    : fmt::format("static_cast<float>(a{0}[offset{0} + channel])", i);
            case Operation::Element:
                return instruction.tensor == layout_.given ? "given[lane]" : fmt::format("packs.p{}[lane]", i);
            case Operation::Random:
                return instruction.first > 0 ? fmt::format("own.random{0}.uniform(first{0} + index * lanes + lane)", i)
                                             : fmt::format("own.random{}.uniform(index * lanes, lane)", i);
            case Operation::Sum: return fmt::format("totals[{}]", std::ranges::find(sums_, i) - sums_.begin());
            default: break;
        }
        std::vector<std::string> operands(instruction.operands.size());
        std::ranges::transform(instruction.operands, operands.begin(), [&](size_t k) { return value(k); });
        const bool is_quick = instruction.stage == Stage::Element && stores_only_bf16(program_);
        return filled(is_quick ? quick_spelling(instruction.operation) : spelling(instruction.operation), operands);
    }

    void print_values(Stage stage) {
        for (size_t i = 0; i < instructions_.size(); ++i)
            if (instructions_[i].stage == stage)
                line("{}{} = {};", stage == Stage::Before ? "" : "const float ", value(i), expression(i));
    }

    template <class Action>
    void for_each_store(bool per_element, const Action& action) {
        for (size_t k = 0; k < program_.stores.size(); ++k)
            if (program_.stores[k].per_element() == per_element) action(k, program_.stores[k]);
    }

    // In the order of `formula_arguments`.
    void print_members() {
        for (size_t i = 0; i < instructions_.size(); ++i) {
            if (instructions_[i].tensor)
                line("const {0}* a{1}; unsigned offset{1};", device_name(instructions_[i].tensor->type), i);
            if (instructions_[i].first > 0) line("unsigned first{};", i);
            if (instructions_[i].operation == Operation::Constant) line("float a{};", i);
        }
        for (size_t k = 0; k < program_.stores.size(); ++k)
            line("{}* s{};", device_name(program_.stores[k].tensor->type), k);
        for (size_t k = 0; k < program_.increments.size(); ++k) line("long long* counter{0}; long long amount{0};", k);
    }

    void print_channel() {
        const std::vector<size_t> draws = program_.find(Operation::Random);
        line("struct Channel {{");
        for (size_t i = 0; i < instructions_.size(); ++i)
            if (instructions_[i].stage == Stage::Before) line("float v{};", i);
        for (const size_t i : draws) line("lamina::RandomSequence random{}{{0}};", i);
        line("}};");

        line("template <int count> __forceinline__ void channels(unsigned pack, Channel (&all)[count]) const {{");
        for (const size_t i : program_.find(Operation::Channel))
            if (is_packed(i)) line("const auto c{0} = load<count>(a{0} + offset{0}, pack);", i);
        line("unrolled<count>([&](int lane) {{");
        line("[[maybe_unused]] Channel& own = all[lane];");
        line("[[maybe_unused]] unsigned channel = pack * count + lane;");
        if (packs_cross_rows()) line("channel %= {};", program_.channels);
        print_values(Stage::Before);
        for (const size_t i : draws)
            line("own.random{0} = lamina::RandomSequence(a{0}[0]).branch(a{0}[1]).branch(offset{0});", i);
        line("}}); }}");
        line("__forceinline__ Channel channel(unsigned channel) const {{");
        line("Channel one[1]; channels(channel, one); return one[0]; }}");
    }

    [[nodiscard]] bool is_mask(size_t i) const { return program_.is_mask(instructions_[i].tensor); }

    [[nodiscard]] std::string pack_of(TensorRef tensor) const {
        return program_.is_mask(tensor) ? fmt::format("Bits<{}, lanes>", program_.size / tensor->size())
                                        : fmt::format("Pack<{}, lanes>", device_name(tensor->type));
    }

    void print_reads() {
        line("struct Packs {{");
        for (const size_t i : loads_) line("{} p{};", pack_of(instructions_[i].tensor), i);
        line("}};");
        line("__forceinline__ Packs read(unsigned index) const {{ return {{");
        for (const size_t i : loads_)
            line("{}(a{}, index),", is_mask(i) ? pack_of(instructions_[i].tensor) + "::read" : "load<lanes>", i);
        line("}}; }}");
        line("__forceinline__ void prefetch(unsigned index, unsigned count) const {{");
        for (const size_t i : loads_)
            line("prefetch_elements(a{} + index * lanes / {}, count);", i,
                 is_mask(i) ? program_.size / instructions_[i].tensor->size() : 1);
        line("}}");
    }

    void print_compute() {
        line("template <class Given = Pack<float, lanes>>");
        line("__forceinline__ Pack<float, lanes> compute(unsigned index, const Packs& packs,");
        line("const Channel (&channels)[lanes], Sums<sum_count, lanes>& sums, const Given& given = {{}}) const {{");
        for_each_store(true, [&](size_t k, const auto&) { line("Pack<float, lanes> r{};", k); });
        line("unrolled<lanes>([&](int lane) {{");
        line("[[maybe_unused]] const Channel& own = channels[lane];");
        print_values(Stage::Element);
        for (size_t sum = 0; sum < sums_.size(); ++sum)
            line("sums.values[{}][lane] += {};", sum, value(instructions_[sums_[sum]].operands[0]));
        for_each_store(true, [&](size_t k, const auto& store) { line("r{}.set(lane, {});", k, value(store.value)); });
        line("}});");

        std::string returned = "{}";
        for_each_store(true, [&](size_t k, const auto& stored) {
            if (stored.tensor == layout_.returned)
                returned = fmt::format("r{}", k);
            else if (program_.is_mask(stored.tensor))
                line("{1}::write(s{0}, index, r{0});", k, pack_of(stored.tensor));
            else
                line("store(s{0}, index, rounded<{1}>(r{0}));", k, device_name(stored.tensor->type));
        });
        line("return {}; }}", returned);
    }

    void print_end() {
        line("__forceinline__ void end(unsigned channel, const Channel& own, const float* totals) const {{");
        print_values(Stage::After);
        for_each_store(false, [&](size_t k, const auto& store) {
            line("s{}[channel] {} static_cast<{}>({});", k, store.kind == Sweep::Store::Kind::Total ? "+=" : "=",
                 device_name(store.tensor->type), value(store.value));
        });
        for (size_t k = 0; k < program_.increments.size(); ++k) line("if (channel == 0) *counter{0} += amount{0};", k);
        line("}}");
    }

    const SweepProgram& program_;
    const std::vector<Instruction>& instructions_;
    FormulaLayout layout_;
    std::vector<size_t> sums_;
    std::vector<size_t> loads_;
    std::string text_;
};

}  // namespace

std::string print_arithmetic(Operation operation, const std::vector<std::string>& operands) {
    return filled(spelling(operation), operands);
}

std::string print_formulas(std::string_view name, const SweepProgram& program, const FormulaLayout& layout) {
    return FormulaPrinter(program, layout).print(name);
}

Argument formula_arguments(const SweepProgram& program) {
    std::vector<Argument> members;
    for (const auto& instruction : program.instructions) {
        if (instruction.tensor) members.insert(members.end(), {instruction.tensor, narrow(instruction.offset())});
        if (instruction.first > 0) members.emplace_back(static_cast<unsigned>(instruction.first));
        if (instruction.operation == Operation::Constant)
            members.emplace_back(static_cast<float>(instruction.constant));
    }
    for (const auto& store : program.stores) members.emplace_back(store.tensor);
    for (const auto& [counter, amount] : program.increments)
        members.insert(members.end(), {counter, static_cast<long long>(amount)});
    return struct_of(std::move(members));
}

}  // namespace lamina::cuda
