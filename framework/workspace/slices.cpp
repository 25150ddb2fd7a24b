#include <lamina/framework/core/parallel.h>
#include <lamina/framework/core/stopwatch.h>
#include <lamina/framework/formula/host_sweep.h>
#include <lamina/framework/formula/rewrite.h>
#include <lamina/framework/kernel/counters.h>
#include <lamina/framework/objective/optimizer.h>
#include <lamina/framework/workspace/back_propagation.h>
#include <lamina/framework/workspace/feed.h>
#include <lamina/framework/workspace/slices.h>
#include <lamina/framework/workspace/slicing.h>

#include <algorithm>
#include <cstring>
#include <deque>
#include <exception>
#include <utility>

namespace lamina {
namespace {

bool is_passed_around(const ParameterStore::Group& group) {
    return !group.frozen && group.working.size() <= few_parameters;
}

/// One thread's share of each batch.
class alignas(cache_line) Worker {
public:
    Worker(const Network& original, const PlanRequest& whole, const Slicing& slicing, Index position,
           std::span<const TensorRef> outputs)
        : network_(original.replica()),
          forward_(network_),
          backward_(network_, forward_, {}),
          outputs_(outputs),
          is_random_(slicing.is_random) {
        const Portion share = Portion::of(whole.batch_size, position, slicing.workers);
        for (Index i = 0; i < slicing.slices_each; ++i) {
            const Portion part = Portion::of(share.samples, i, slicing.slices_each);
            const Index first = share.first + part.first;
            // Only random numbers tell slices of one size apart, which otherwise share a plan.
            Plan& plan = forward_.plan({.batch_size = part.samples,
                                        .feed = whole.feed,
                                        .loss = whole.loss,
                                        .backward = &backward_,
                                        .slice = &slice_,
                                        .portion = {whole.batch_size, slicing.is_random ? first : 0, part.samples}});
            forward_.activate(plan);
            slices_.push_back({&plan, first});
        }
        if (slices_.size() > 1) totals_ = network_.store().make_gradients();
    }

    [[nodiscard]] const std::vector<Tensor>& gradients() const {
        return totals_.empty() ? backward_.gradients() : totals_;
    }

    [[nodiscard]] PlanReport report() const { return slices_.front().plan->report(); }

    [[nodiscard]] Index bytes() const {
        return slices_.front().plan->arena_bytes() + backward_.bytes() * (totals_.empty() ? 1 : 2);
    }

    /// With `milliseconds`, gives those of each step of the first slice.
    void run(Index position, const Counters& counters, std::vector<double>* milliseconds) noexcept try {
        fetch_parameters();
        for (size_t i = 0; i < slices_.size(); ++i) {
            const auto [plan, first] = slices_[i];
            *static_cast<std::int64_t*>(slice_.position.data) = position + first;
            if (is_random_)
                std::memcpy(forward_.counters().random_state.data, counters.random_state.data,
                            counters.random_state.bytes());
            forward_.activate(*plan);
            if (milliseconds && i == 0)
                *milliseconds = plan->run_timed(1);
            else
                plan->run(Phase::Gather, Phase::Backward);
            for (size_t k = 0; k < outputs_.size(); ++k) {
                const TensorView& output = *plan->ports().outputs[k];
                std::memcpy(outputs_[k]->slice(first, output.shape[0]).data, output.data, output.bytes());
            }
            add_to_totals(i == 0);
        }
    } catch (...) {
        failure_ = std::current_exception();
    }

    void rethrow() {
        if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
    }

    void hand_metrics_to(const Counters& counters) {
        const auto move = [](const TensorView& from, const TensorView& to) {
            *static_cast<double*>(to.data) += std::exchange(*static_cast<double*>(from.data), 0);
        };
        for (size_t i = 0; i < counters.totals.size(); ++i) {
            const Counters::TotalViews& own = forward_.counters().totals[i];
            move(own.terms, counters.totals[i].terms);
            move(own.weights, counters.totals[i].weights);
            move(own.hits, counters.totals[i].hits);
        }
    }

private:
    struct Slice {
        Plan* plan;
        Index first;
    };

    // The update has left them far away, from where they come much faster all at once. Mere hints would be dropped.
    void fetch_parameters() const {
        for (const ParameterStore::Group& group : network_.store().groups()) {
            const auto* const bytes = static_cast<const volatile char*>(group.working.data);
            for (Index i = 0; is_passed_around(group) && i < group.working.bytes(); i += cache_line) [[maybe_unused]]
                const char byte = bytes[i];
        }
    }

    void add_to_totals(bool is_first) {
        for (size_t group = 0; group < totals_.size(); ++group) {
            if (network_.store().groups()[group].frozen) continue;
            const std::span<const float> terms = backward_.gradients()[group].values<float>();
            const std::span<float> totals = totals_[group].values<float>();
            if (is_first)
                std::ranges::copy(terms, totals.begin());
            else
                std::ranges::transform(totals, terms, totals.begin(), std::plus{});
        }
    }

    Network network_;
    ForwardPropagation forward_;
    BackPropagation backward_;
    std::span<const TensorRef> outputs_;  ///< Of the whole batch.
    bool is_random_;
    BatchSlice slice_{Tensor::zeros({1}, DataType::I64)};
    std::vector<Slice> slices_;
    std::vector<Tensor> totals_;
    std::exception_ptr failure_;
};

class SlicedSteps final : public WholeSteps {
public:
    SlicedSteps(ForwardPropagation& forward, const PlanRequest& request, const Slicing& slicing,
                std::span<const TensorRef> outputs)
        : request_(request), counters_(forward.counters()), slicing_(slicing) {
        for (Index i = 0; i < slicing.workers; ++i)
            workers_.emplace_back(forward.network(), request, slicing, i, outputs);

        std::vector<bool> is_summed(request.backward->gradients().size());
        for (Sweep sweep : request.backward->optimizer()->sweeps()) {
            HostSweep::Traffic traffic;
            for (const ParameterStore::Group& group : forward.network().store().groups())
                if (slicing.workers > 1 && is_passed_around(group)) traffic.leaving.push_back(&group.master);
            for (size_t group = 0; group < is_summed.size(); ++group) {
                if (is_summed[group] || !sum_gradients_in(sweep, group)) continue;
                is_summed[group] = true;
                for (const Worker& worker : workers_) traffic.arriving.push_back(&worker.gradients()[group]);
            }
            const HostSweep& update = updates_.emplace_back(SweepProgram(sweep), traffic);
            if (update.scratch_bytes() > scratch_.bytes())
                scratch_ = Tensor::uninitialized({update.scratch_bytes()}, DataType::U8);
        }
    }

    void run(Index count) override {
        for (; count > 0; --count) {
            run_slices(nullptr);
            update();
        }
        for (Worker& worker : workers_) worker.hand_metrics_to(counters_);
    }

    std::vector<double> run_timed(Index count) override {
        std::vector<double> milliseconds;
        Stopwatch watch;
        run_slices(&milliseconds);
        double rest = watch.seconds() * 1e3;
        for (double& step : milliseconds) rest -= step *= static_cast<double>(slicing_.slices_each);
        watch = {};
        update();
        milliseconds.insert(milliseconds.end(), {std::max(rest, 0.), watch.seconds() * 1e3});
        run(count - 1);
        return milliseconds;
    }

    [[nodiscard]] std::vector<PlanReport::Step> parts() const override {
        std::vector<PlanReport::Step> steps = workers_.front().report().steps;
        const Index slices = slicing_.workers * slicing_.slices_each;
        steps.push_back({Phase::Backward, {}, "join " + std::to_string(slices) + " slices"});
        steps.push_back({Phase::Update, {}, request_.backward->optimizer()->name()});
        return steps;
    }

    [[nodiscard]] Index bytes() const override { return workers_.front().bytes() * slicing_.workers; }

private:
    /// If the sweep reads the group's gradients, makes it add up the workers' instead, and store them.
    bool sum_gradients_in(Sweep& sweep, size_t group) const {
        const TensorRef gradients = &request_.backward->gradients()[group];
        Symbol total = Symbol::element(&workers_.front().gradients()[group]);
        for (size_t i = 1; i < workers_.size(); ++i) total = total + Symbol::element(&workers_[i].gradients()[group]);

        bool reads = false;
        sweep = rewritten(sweep, [&](const Symbol::Term& term) {
            reads = reads || term.tensor == gradients;
            return term.tensor == gradients ? std::optional(total) : std::nullopt;
        });
        if (reads) sweep.store(gradients, total);
        return reads;
    }

    void run_slices(std::vector<double>* milliseconds) {
        const auto counter = [](const TensorView& view) -> std::int64_t& {
            return *static_cast<std::int64_t*>(view.data);
        };
        std::int64_t& position = counter(request_.feed->position());
        parallel_for(slicing_.workers, max_elements, [&, position](Index begin, Index end) {
            for (Index i = begin; i < end; ++i) workers_[i].run(position, counters_, i == 0 ? milliseconds : nullptr);
        });
        for (Worker& worker : workers_) worker.rethrow();
        position += request_.batch_size;
        counter(counters_.samples) += request_.batch_size;
        if (slicing_.is_random) ++counter(counters_.draws);
    }

    void update() const {
        for (const HostSweep& sweep : updates_) sweep.run(scratch_.data);
    }

    PlanRequest request_;
    const Counters& counters_;
    Slicing slicing_;
    std::deque<Worker> workers_;
    std::vector<HostSweep> updates_;
    Tensor scratch_;
};

}  // namespace

std::unique_ptr<WholeSteps> train_in_slices(ForwardPropagation& forward, const PlanRequest& request,
                                            std::span<const Node> nodes, std::span<const TensorRef> outputs) {
    const Slicing slicing = choose_slicing(forward.network(), request, nodes);
    if (slicing.workers * slicing.slices_each == 1) return nullptr;
    return std::make_unique<SlicedSteps>(forward, request, slicing, outputs);
}

}  // namespace lamina
