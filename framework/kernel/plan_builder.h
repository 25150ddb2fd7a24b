#pragma once

#include <lamina/framework/device/context.h>
#include <lamina/framework/formula/sweep.h>
#include <lamina/framework/ranks/portion.h>
#include <lamina/framework/schedule/schedule.h>
#include <lamina/framework/tensor/tensor_spec.h>

#include <unordered_map>
#include <unordered_set>

namespace lamina {

class Counters;

/// What kernels use to add their steps to a plan.
///
/// A tensor's delta is a sum with one term from each of its readers. Kernels add terms for their inputs, and find those
/// of their output complete, because the backward pass is planned in reverse order.
class PlanBuilder {
public:
    PlanBuilder(Schedule& schedule, Context& context, const Counters& counters, bool is_training,
                const Portion& portion = {})
        : schedule_(schedule), context_(context), counters_(counters), is_training_(is_training), portion_(portion) {}

    [[nodiscard]] Context& context() const { return context_; }
    [[nodiscard]] const Counters& counters() const { return counters_; }
    [[nodiscard]] bool is_training() const { return is_training_; }
    [[nodiscard]] const Portion& portion() const { return portion_; }

    TensorRef tensor(const Shape& shape, Element type);
    TensorRef tensor_like(TensorRef other) { return schedule_.tensor(other->shape, other->type); }

    /// Memory for the one step that names it as its scratch.
    TensorRef scratch(Index bytes) { return schedule_.scratch(bytes); }

    /// Makes `view` another name for the memory of `source`, at no cost.
    void share(TensorRef view, TensorRef source) { schedule_.share(view, source); }

    void add(Step step);

    /// Does nothing if the sweep is empty. One with sums over ranks becomes several steps.
    void add(std::string kernel, const Sweep& sweep);

    /// Adds up a tensor from outside the arena over the ranks, in place; see `Collective::sum`.
    void add_sum_over_ranks(const Tensor& values, bool may_lag = false);

    /// The first sweep that reads the producer's result may become its epilogue.
    void add(std::string kernel, std::shared_ptr<const Producer> producer);

    /// Whether a producer that is not exact writes the tensor.
    [[nodiscard]] bool is_inexact(TensorRef tensor) const { return inexact_.contains(tensor); }

    /// The steps that `add_steps` adds run beside later ones. They must list every tensor that they touch.
    void aside(const std::function<void()>& add_steps);

    /// Says how a tensor follows from others that the backward pass reads anyway. A large one is then not kept for it.
    void offer_formula(TensorRef tensor, const Symbol& value);
    [[nodiscard]] bool is_forgotten(TensorRef tensor) const { return forgotten_.contains(tensor); }

    /// For the backward pass: the tensor itself or, if it is forgotten, one that a new step fills with its values.
    TensorRef recall(TensorRef tensor);

    /// Whether another operator reads the tensor. A kernel may leave a further output unwritten only if none does.
    [[nodiscard]] bool is_read(TensorRef tensor) const { return read_.contains(tensor); }

    [[nodiscard]] bool needs_delta(TensorRef tensor) const { return needing_deltas_.contains(tensor); }

    /// The complete delta of a tensor, in memory. Adds a step unless its only term is there already.
    TensorRef delta(TensorRef tensor);

    /// The same as a formula, for a sweep that can add the terms as it reads them.
    [[nodiscard]] Symbol delta_formula(TensorRef tensor) const;

    /// A new term for the caller to write; null if the tensor needs no delta.
    TensorRef new_delta(TensorRef tensor);

    /// A term that is in memory already.
    void pass_delta(TensorRef tensor, TensorRef term);

    // For the planner.
    void give_delta(TensorRef tensor, const Symbol& term) { delta_terms_[tensor].push_back(term); }
    void note_read(TensorRef tensor) { read_.insert(tensor); }
    void require_delta(TensorRef tensor) { needing_deltas_.insert(tensor); }

    /// Whether any reader has given the tensor a term. None has if it leads to no loss. The terms of a loss have theirs
    /// from the start, unless it depends on the batch.
    [[nodiscard]] bool has_delta(TensorRef tensor) const { return delta_terms_.contains(tensor); }

    /// Labels the steps that follow.
    void enter(Phase phase, std::vector<std::string> layers = {});

private:
    Schedule& schedule_;
    Context& context_;
    const Counters& counters_;
    bool is_training_;
    Portion portion_;

    Phase phase_ = Phase::Gather;
    std::vector<std::string> layers_;
    std::unordered_set<TensorRef> read_;
    std::unordered_set<TensorRef> inexact_;
    std::unordered_map<TensorRef, Symbol> forgotten_;
    std::unordered_set<TensorRef> needing_deltas_;
    std::unordered_map<TensorRef, std::vector<Symbol>> delta_terms_;
};

}  // namespace lamina
