#pragma once

#include <lamina/framework/core/parallel.h>
#include <lamina/framework/formula/host_sweep.h>
#include <lamina/framework/tensor/convert.h>

#include <algorithm>

namespace lamina {

/// The stages of a sweep, on its scratch memory.
template <class T>
class HostSweep::Run {
public:
    Run(const HostSweep& sweep, void* scratch)
        : sweep_(sweep), program_(sweep.program_), scratch_(static_cast<std::byte*>(scratch)) {}

    void operator()() const {
        prepare_rows();
        run_elements();
        finish();
    }

    void finish() const {
        fold_sums();
        run_channels(sweep_.after_);
        store_ending();
    }

private:
    friend class HostEpilogue;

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
            if (instructions[i].stage == SweepProgram::Stage::Before && instructions[i].operands.empty()) read_leaf(i);
        run_channels(sweep_.before_);
        for (size_t i = 0; i < instructions.size(); ++i)
            if (instructions[i].stage == SweepProgram::Stage::Before && !instructions[i].operands.empty())
                repeat(i, program_.channels);
    }

    void read_leaf(size_t i) const {
        const SweepProgram::Instruction& leaf = program_.instructions[i];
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
        if (sweep_.rows_[i].area == HostRoutine::Area::Uniform) {
            std::fill_n(values, cache_line / sizeof(T), T{*values});
            return;
        }
        const Index wanted = sweep_.period_ + sweep_.overhang_;
        for (; known < wanted; known *= 2) std::copy_n(values, std::min(known, wanted - known), values + known);
    }

    // Streaming would gain nothing where the plan has put a result in the place of an input.
    [[nodiscard]] bool can_stream() const {
        return !sweep_.streamed_.empty() && std::ranges::all_of(sweep_.streamed_, [&](TensorRef tensor) {
            return starts_line(tensor->data) &&
                   (sweep_.always_streams_ || std::ranges::count(sweep_.inputs_, tensor->data, &TensorView::data) == 0);
        });
    }

    void run_elements() const {
        const bool streams = can_stream();
        const auto run_blocks = [&](Index begin, Index end, T* sums) {
            sweep_.elements_.template run<T>({begin * block, std::min(end * block, program_.size), sweep_.period_,
                                              scratch_, sums, streams, sweep_.outgrows_caches_});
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

}  // namespace lamina
