#include <lamina/framework/core/parallel.h>
#include <lamina/framework/formula/host_sweep.h>
#include <lamina/framework/tensor/convert.h>

#include <algorithm>
#include <numeric>

namespace lamina {
namespace {

using Action = HostRoutine::Action;
using Area = HostRoutine::Area;
using Instruction = SweepProgram::Instruction;
using Stage = SweepProgram::Stage;

constexpr Index longest_block = HostRoutine::block_bytes / sizeof(float);

Index period_for(const SweepProgram& program) {
    constexpr Index wanted = 512;
    const Index whole_lines = std::lcm(program.channels, Index{cache_line / sizeof(float)});
    const Index unit = whole_lines <= wanted ? whole_lines : program.channels;
    return std::min(unit * std::max<Index>(1, wanted / unit), std::max(program.size, program.channels));
}

DataType type_of(const SweepProgram& program) {
    for (const auto& store : program.stores)
        if (store.per_element()) return store.tensor->type;
    const std::vector<size_t> loads = program.find(Operation::Element);
    return loads.empty() ? DataType::F32 : program.instructions[loads.back()].tensor->type;
}

}  // namespace

HostSweep::HostSweep(SweepProgram program)
    : program_(std::move(program)),
      type_(type_of(program_)),
      period_(period_for(program_)),
      overhang_(program_.size > period_ && period_ % longest_block != 0 ? longest_block : 0),
      part_count_(std::clamp<Index>(program_.size / std::max<Index>(period_, 8192), 1, 64)),
      sums_(program_.find(Operation::Sum)) {
    const Homes homes = assign_homes();
    before_ = HostRoutine(program_, Stage::Before, homes);
    assemble_elements(homes);
    after_ = HostRoutine(program_, Stage::After, homes);
}

HostSweep::Homes HostSweep::assign_homes() {
    Homes homes(program_.instructions.size());
    rows_.resize(homes.size());
    for (size_t i = 0; i < homes.size(); ++i) {
        const Instruction& instruction = program_.instructions[i];
        if (instruction.operation == Operation::Element) {
            homes[i] = {.tensor = instruction.tensor};
            inputs_.push_back(instruction.tensor);
        } else if (instruction.stage != Stage::Element) {
            const auto is_row = [&](size_t k) { return rows_[k].area == Area::Row; };
            const auto ends_with_it = [&](const auto& store) { return !store.per_element() && store.value == i; };
            const bool needs_row = instruction.operation == Operation::Channel || instruction.stage == Stage::After ||
                                   std::ranges::any_of(instruction.operands, is_row) ||
                                   std::ranges::any_of(program_.stores, ends_with_it);
            homes[i] = rows_[i] = {.area = needs_row ? Area::Row : Area::Uniform, .offset = rows_bytes_};
            rows_bytes_ += needs_row ? row_bytes() : HostRoutine::block_bytes;
        }
    }
    return homes;
}

void HostSweep::assemble_elements(const Homes& homes) {
    std::vector<HostRoutine::Output> outputs;
    outputs.reserve(sums_.size() + program_.stores.size());
    for (Index sum = 0; sum < std::ssize(sums_); ++sum)
        outputs.push_back({program_.instructions[sums_[sum]].operands[0],
                           Action::AddTo,
                           {.area = Area::Sums, .offset = sum * row_bytes()}});

    const auto is_new = [&](const auto& store) {
        return store.per_element() && std::ranges::count(inputs_, store.tensor) == 0;
    };
    const Index bytes =
        (std::ssize(inputs_) + std::ranges::count_if(program_.stores, is_new)) * program_.size * size_of(type_);
    for (const auto& store : program_.stores) {
        if (!store.per_element()) continue;
        const bool streams = outgrows_caches(bytes) && is_new(store);
        if (streams) streamed_.push_back(store.tensor);
        outputs.push_back({store.value, streams ? Action::Stream : Action::Store, {.tensor = store.tensor}});
    }

    elements_ = HostRoutine(program_, Stage::Element, homes, outputs,
                            outgrows_core(bytes) ? inputs_ : std::vector<TensorRef>{});
}

template <class T>
class HostSweep::Run {
public:
    Run(const HostSweep& sweep, void* scratch)
        : sweep_(sweep), program_(sweep.program_), scratch_(static_cast<std::byte*>(scratch)) {}

    void operator()() const {
        prepare_rows();
        run_elements();
        fold_sums();
        run_channels(sweep_.after_);
        store_ending();
    }

private:
    static constexpr Index block = HostRoutine::block_bytes / sizeof(T);

    [[nodiscard]] T* row(size_t i) const { return reinterpret_cast<T*>(scratch_ + sweep_.rows_[i].offset); }

    [[nodiscard]] T* partial_sum(Index part, Index sum = 0) const {
        return reinterpret_cast<T*>(scratch_ + sweep_.rows_bytes_ + part * sweep_.part_bytes() +
                                    sum * sweep_.row_bytes());
    }

    void run_channels(const HostRoutine& routine) const {
        routine.run<T>({.end = program_.channels, .period = program_.channels, .scratch = scratch_, .sums = scratch_});
    }

    void prepare_rows() const {
        const auto& instructions = program_.instructions;
        for (size_t i = 0; i < instructions.size(); ++i)
            if (instructions[i].stage == Stage::Before && instructions[i].operands.empty()) read_leaf(i);
        run_channels(sweep_.before_);
        for (size_t i = 0; i < instructions.size(); ++i)
            if (instructions[i].stage == Stage::Before && !instructions[i].operands.empty())
                repeat(i, program_.channels);
    }

    void read_leaf(size_t i) const {
        const Instruction& leaf = program_.instructions[i];
        const Index count = leaf.operation == Operation::Channel ? program_.channels : 1;
        if (const TensorRef tensor = leaf.tensor)
            converter(tensor->type, sweep_.type_)(
                static_cast<std::byte*>(tensor->data) + leaf.offset() * size_of(tensor->type), row(i), count, 1);
        else
            *row(i) = static_cast<T>(leaf.constant);
        repeat(i, count);
    }

    void repeat(size_t i, Index known) const {
        T* const values = row(i);
        if (sweep_.rows_[i].area == Area::Uniform) {
            std::fill_n(values, block, T{*values});
            return;
        }
        const Index wanted = sweep_.period_ + sweep_.overhang_;
        for (; known < wanted; known *= 2) std::copy_n(values, std::min(known, wanted - known), values + known);
    }

    // Streaming would gain nothing where the plan has put a result in the place of an input.
    [[nodiscard]] bool can_stream() const {
        return !sweep_.streamed_.empty() && std::ranges::all_of(sweep_.streamed_, [&](TensorRef tensor) {
            return starts_line(tensor->data) &&
                   std::ranges::count(sweep_.inputs_, tensor->data, &TensorView::data) == 0;
        });
    }

    void run_elements() const {
        const bool streams = can_stream();
        const auto run_blocks = [&](Index begin, Index end, T* sums) {
            sweep_.elements_.template run<T>(
                {begin * block, std::min(end * block, program_.size), sweep_.period_, scratch_, sums, streams});
        };

        const Index blocks = divide_up(program_.size, block);
        const Index cost = block * sweep_.elements_.step_count() / 6;
        if (sweep_.sums_.empty()) {
            parallel_for(blocks, cost, [&](Index begin, Index end) { run_blocks(begin, end, partial_sum(0)); });
            return;
        }
        const Index parts = sweep_.part_count_;
        parallel_for(parts, cost * blocks / parts, [&](Index begin, Index end) {
            for (Index part = begin; part < end; ++part) {
                std::fill(partial_sum(part), partial_sum(part + 1), T{});
                run_blocks(blocks * part / parts, blocks * (part + 1) / parts, partial_sum(part));
            }
        });
    }

    static void add_to(T* total, const T* values, Index count) {
#pragma omp simd
        for (Index i = 0; i < count; ++i) total[i] += values[i];
    }

    void fold_sums() const {
        const Index channels = program_.channels;
        const Index period = sweep_.period_;
        for (Index sum = 0; sum < std::ssize(sweep_.sums_); ++sum) {
            T* const total = partial_sum(0, sum);
            for (Index part = 1; part < sweep_.part_count_; ++part)
                add_to(total, partial_sum(part, sum), period + sweep_.overhang_);
            add_to(total, total + period, sweep_.overhang_);
            for (Index rows = period / channels; rows > 1; rows -= rows / 2)
                add_to(total, total + (rows - rows / 2) * channels, rows / 2 * channels);
            std::copy_n(total, channels, row(sweep_.sums_[sum]));
        }
    }

    void store_ending() const {
        for (const auto& store : program_.stores) {
            if (store.per_element()) continue;
            const T* values = row(store.value);
            if (store.kind == Sweep::Store::Kind::Channels)
                converter(sweep_.type_, store.tensor->type)(values, store.tensor->data, program_.channels, 1);
            else
                for (Index i = 0; i < program_.channels; ++i) static_cast<double*>(store.tensor->data)[i] += values[i];
        }
        for (const auto& [counter, amount] : program_.increments) *static_cast<std::int64_t*>(counter->data) += amount;
    }

    const HostSweep& sweep_;
    const SweepProgram& program_;
    std::byte* scratch_;
};

void HostSweep::run(void* scratch) const {
    if (type_ == DataType::F64)
        Run<double>(*this, scratch)();
    else
        Run<float>(*this, scratch)();
}

}  // namespace lamina
