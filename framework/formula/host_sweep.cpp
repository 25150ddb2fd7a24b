#include <lamina/framework/core/fail.h>
#include <lamina/framework/core/parallel.h>
#include <lamina/framework/core/random.h>
#include <lamina/framework/formula/host_arithmetic.h>
#include <lamina/framework/formula/host_sweep.h>
#include <lamina/framework/tensor/convert.h>

#include <algorithm>
#include <cstring>
#include <numeric>

namespace lamina {
namespace {

using Instruction = SweepProgram::Instruction;
using Stage = SweepProgram::Stage;

constexpr Index tile_size = 512;
constexpr Index register_count = 24;
constexpr Index vector_size = 16;

Index period_for(Index channels) {
    const Index whole_vectors = std::lcm(channels, vector_size);
    const Index unit = whole_vectors <= tile_size ? whole_vectors : channels;
    return unit * std::max<Index>(1, tile_size / unit);
}

}  // namespace

HostSweep::HostSweep(SweepProgram program)
    : program_(std::move(program)),
      period_(std::min(period_for(program_.channels), std::max(program_.size, program_.channels))),
      period_count_(divide_up(program_.size, period_)),
      part_count_(std::clamp<Index>(std::min(program_.size / 8192, period_count_), 1, 64)),
      sums_(program_.find(Operation::Sum)) {
    for (const size_t i : program_.find(Operation::Element)) type_ = program_.instructions[i].tensor->type;
    for (const auto& store : program_.stores)
        if (store.per_element()) type_ = store.tensor->type;
    assign_places();

    constexpr Index least_uncached = Index{1} << 20;
    if (program_.size < least_uncached || computed_.size() < 3) return;
    for (const size_t i : program_.find(Operation::Element)) prefetched_.push_back(program_.instructions[i].tensor);
    for (const auto& store : program_.stores)
        if (store.per_element() && std::ranges::count(prefetched_, store.tensor) == 0)
            prefetched_.push_back(store.tensor);
}

void HostSweep::assign_places() {
    const auto& instructions = program_.instructions;

    // Sums and stores read their values at the end of the tile.
    std::vector<size_t> last_reader(instructions.size());
    for (size_t i = 0; i < instructions.size(); ++i)
        for (const size_t operand : instructions[i].operands) last_reader[operand] = i;
    for (const size_t i : sums_) last_reader[instructions[i].operands[0]] = instructions.size();
    for (const auto& store : program_.stores) last_reader[store.value] = instructions.size();

    std::array<size_t, register_count> busy_until{};
    places_.resize(instructions.size());
    for (size_t i = 0; i < instructions.size(); ++i) {
        if (instructions[i].stage != Stage::Element) {
            places_[i] = row_count_++;
        } else if (instructions[i].operation != Operation::Element) {
            auto* const free = std::ranges::find_if(busy_until, [i](size_t until) { return until <= i; });
            if (free == busy_until.end()) fail("a formula keeps more than {} values at once", register_count);
            *free = last_reader[i];
            places_[i] = free - busy_until.begin();
            computed_.push_back(i);
        }
    }

    // A destination may be the memory of an input, which must not be overwritten while a sum or store still needs it.
    const bool loads_outlive = std::ranges::any_of(program_.find(Operation::Element),
                                                   [&](size_t i) { return last_reader[i] == instructions.size(); });
    for (const auto& store : program_.stores)
        if (!loads_outlive && !computed_.empty() && store.value == computed_.back()) direct_store_ = store.tensor;
}

Index HostSweep::scratch_bytes() const {
    const auto rows = row_count_ + part_count_ * static_cast<Index>(sums_.size());
    return rows * round_up(period_, vector_size) * size_of(type_);
}

template <class T>
class HostSweep::Run {
public:
    Run(const HostSweep& sweep, void* scratch)
        : sweep_(sweep), program_(sweep.program_), scratch_(static_cast<T*>(scratch)) {}

    void operator()() const {
        run_channels(Stage::Before);

        const auto cost = sweep_.period_ * static_cast<Index>(1 + sweep_.computed_.size() / 2);
        const Index periods = sweep_.period_count_;
        const Index parts = sweep_.part_count_;
        if (sweep_.sums_.empty()) {
            parallel_for(periods, cost, [&](Index begin, Index end) { run_periods(begin, end, 0); });
        } else {
            parallel_for(parts, cost * periods / parts, [&](Index begin, Index end) {
                for (Index part = begin; part < end; ++part)
                    run_periods(periods * part / parts, periods * (part + 1) / parts, part);
            });
        }

        fold_sums();
        run_channels(Stage::After);
        store_ending();
    }

private:
    struct Tile {
        Index first;   ///< In the tensors.
        Index column;  ///< In the period.
        Index count;
        T* registers;
    };

    [[nodiscard]] T* row(Index place) const { return scratch_ + place * round_up(sweep_.period_, vector_size); }

    [[nodiscard]] T* partial_sum(size_t sum, Index part) const {
        return row(sweep_.row_count_ + static_cast<Index>(sum) * sweep_.part_count_ + part);
    }

    static void add_to(T* total, const T* values, Index count) {
        apply_on_host<T>(Operation::Add, {total, values}, total, count);
    }

    void run_channels(Stage stage) const {
        const Index channels = program_.channels;
        for (size_t i = 0; i < program_.instructions.size(); ++i) {
            const Instruction& instruction = program_.instructions[i];
            if (instruction.stage != stage) continue;

            T* values = row(sweep_.places_[i]);
            Index known = channels;
            if (instruction.operation == Operation::Constant) {
                values[0] = static_cast<T>(instruction.constant);
                known = 1;
            } else if (instruction.tensor) {
                if (instruction.operation == Operation::Scalar) known = 1;
                const TensorView& tensor = *instruction.tensor;
                converter(tensor.type, sweep_.type_)(
                    static_cast<std::byte*>(tensor.data) + instruction.offset() * size_of(tensor.type), values, known,
                    1);
            } else if (instruction.operation != Operation::Sum) {
                std::array<const T*, 4> operands{};
                for (size_t k = 0; k < instruction.operands.size(); ++k)
                    operands[k] = row(sweep_.places_[instruction.operands[k]]);
                apply_on_host(instruction.operation, operands, values, channels);
            }

            const Index wanted = stage == Stage::Before ? sweep_.period_ : channels;
            for (; known < wanted; known *= 2) std::copy_n(values, std::min(known, wanted - known), values + known);
        }
    }

    void run_periods(Index begin, Index end, Index part) const {
        const Index period = sweep_.period_;
        for (size_t sum = 0; sum < sweep_.sums_.size(); ++sum) std::fill_n(partial_sum(sum, part), period, T{});

        alignas(64) std::array<T, register_count * tile_size> registers;
        for (Index start = begin * period; start < end * period; start += period) {
            const Index length = std::min(period, program_.size - start);
            for (Index column = 0; column < length; column += tile_size)
                run_tile({start + column, column, std::min(tile_size, length - column), registers.data()}, part);
        }
    }

    [[nodiscard]] T* values_of(size_t i, const Tile& tile) const {
        const Instruction& instruction = program_.instructions[i];
        if (instruction.stage != Stage::Element) return row(sweep_.places_[i]) + tile.column;
        if (instruction.operation == Operation::Element) return static_cast<T*>(instruction.tensor->data) + tile.first;
        if (sweep_.direct_store_ && i == sweep_.computed_.back())
            return static_cast<T*>(sweep_.direct_store_->data) + tile.first;
        return tile.registers + sweep_.places_[i] * tile_size;
    }

    // Only a tile's first and last instructions touch memory. Asking for a share of the next tile before each one keeps
    // memory busy during the others.
    void prefetch(const Tile& tile, Index share) const {
        constexpr Index line = 64 / sizeof(T);
        const Index length = round_up(divide_up(tile_size, std::ssize(sweep_.computed_)), line);
        const Index begin = tile.first + tile.count + share * length;
        const Index end = std::min({begin + length, tile.first + 2 * tile.count, program_.size});
        for (const TensorRef tensor : sweep_.prefetched_)
            for (Index i = begin; i < end; i += line) __builtin_prefetch(static_cast<T*>(tensor->data) + i);
    }

    void run_tile(const Tile& tile, Index part) const {
        Index share = 0;
        for (const size_t i : sweep_.computed_) {
            if (!sweep_.prefetched_.empty()) prefetch(tile, share++);
            const Instruction& instruction = program_.instructions[i];
            if (instruction.operation == Operation::Random) {
                draw(instruction, tile, values_of(i, tile));
                continue;
            }
            std::array<const T*, 4> operands{};
            for (size_t k = 0; k < instruction.operands.size(); ++k)
                operands[k] = values_of(instruction.operands[k], tile);
            apply_on_host(instruction.operation, operands, values_of(i, tile), tile.count);
        }

        for (size_t sum = 0; sum < sweep_.sums_.size(); ++sum) {
            const size_t summed = program_.instructions[sweep_.sums_[sum]].operands[0];
            add_to(partial_sum(sum, part) + tile.column, values_of(summed, tile), tile.count);
        }

        // Plain copies go first, while the memory that they read is still whole.
        for (const bool copies : {true, false})
            for (const auto& store : program_.stores) {
                const bool is_copy = program_.instructions[store.value].operation == Operation::Element;
                if (store.per_element() && is_copy == copies && store.tensor != sweep_.direct_store_)
                    std::memmove(static_cast<T*>(store.tensor->data) + tile.first, values_of(store.value, tile),
                                 tile.count * sizeof(T));
            }
    }

    static void draw(const Instruction& instruction, const Tile& tile, T* values) {
        const auto* state = static_cast<const std::uint64_t*>(instruction.tensor->data);
        const RandomSequence sequence = RandomSequence(state[0]).branch(state[1]).branch(instruction.offset());
        const auto first = static_cast<unsigned>(tile.first);
        const auto count = static_cast<int>(tile.count);
        for (int i = 0; i < count; ++i) values[i] = sequence.uniform(first + i);
    }

    void fold_sums() const {
        const Index channels = program_.channels;
        for (size_t sum = 0; sum < sweep_.sums_.size(); ++sum) {
            T* total = partial_sum(sum, 0);
            for (Index part = 1; part < sweep_.part_count_; ++part)
                add_to(total, partial_sum(sum, part), sweep_.period_);
            for (Index rows = sweep_.period_ / channels; rows > 1; rows -= rows / 2)
                add_to(total, total + (rows - rows / 2) * channels, rows / 2 * channels);
            std::copy_n(total, channels, row(sweep_.places_[sweep_.sums_[sum]]));
        }
    }

    void store_ending() const {
        for (const auto& store : program_.stores) {
            if (store.per_element()) continue;
            const T* values = row(sweep_.places_[store.value]);
            if (store.kind == Sweep::Store::Kind::Channels)
                converter(sweep_.type_, store.tensor->type)(values, store.tensor->data, program_.channels, 1);
            else
                for (Index i = 0; i < program_.channels; ++i) static_cast<double*>(store.tensor->data)[i] += values[i];
        }
        for (const auto& [counter, amount] : program_.increments) *static_cast<std::int64_t*>(counter->data) += amount;
    }

    const HostSweep& sweep_;
    const SweepProgram& program_;
    T* scratch_;
};

void HostSweep::run(void* scratch) const {
    if (type_ == DataType::F64)
        Run<double>(*this, scratch)();
    else
        Run<float>(*this, scratch)();
}

}  // namespace lamina
