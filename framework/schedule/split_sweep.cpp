#include <lamina/framework/formula/rewrite.h>
#include <lamina/framework/schedule/split_sweep.h>
#include <lamina/framework/tensor/tensor_spec.h>

#include <algorithm>

namespace lamina {
namespace {

using Terms = std::vector<const Symbol::Term*>;

bool is_over_ranks(const Symbol::Term& term) { return term.operation == Operation::SumOverRanks; }

/// The outermost terms of a sweep's formulas that pass a test, once each.
template <class Test>
Terms find_terms(const Sweep& sweep, const Test& test) {
    Terms found;
    rewritten(sweep, [&](const Symbol::Term& term) -> std::optional<Symbol> {
        if (!test(term)) return std::nullopt;
        found.push_back(&term);
        return 0;
    });
    return found;
}

bool is_innermost_over_ranks(const Symbol::Term& term) {
    if (!is_over_ranks(term)) return false;
    Sweep operand;
    operand.store_channels(nullptr, term.operands.front());
    return find_terms(operand, is_over_ranks).empty();
}

}  // namespace

std::optional<SplitSweep> split_at_ranks(const Sweep& sweep, Schedule& schedule, const Execution& execution) {
    // What passes from one half to the other: the sums over ranks, and then the sums over elements that remain.
    Terms passed = find_terms(sweep, [](const Symbol::Term& term) {
        return term.operation == Operation::Sum || is_innermost_over_ranks(term);
    });
    const Index shared = std::ssize(passed) - std::ssize(std::ranges::stable_partition(
                                                  passed, [](const auto* term) { return is_over_ranks(*term); }));
    if (shared == 0) return std::nullopt;

    const Index channels = sweep.channels;
    const Tensor memory =
        Tensor::zeros({std::ssize(passed) * channels}, resolve(Element::Wide, execution.precision), execution.device);
    SplitSweep split{.before = {.size = sweep.size, .channels = channels, .increments = sweep.increments},
                     .terms = {memory.slice(0, shared * channels), std::make_shared<Tensor>(memory)},
                     .after = {.size = channels, .channels = channels}};
    for (const Sweep::Store& store : sweep.stores)
        (store.kind == Sweep::Store::Kind::Elements ? split.before : split.after).stores.push_back(store);

    std::vector<TensorRef> rows;
    for (const Symbol::Term* term : passed) {
        rows.push_back(schedule.part_of(&memory, std::ssize(rows) * channels, channels));
        split.before.store_channels(rows.back(), is_over_ranks(*term) ? term->operands.front() : Symbol(*term));
    }
    // The second half passes over one row, whose sums are its values.
    split.after = rewritten(split.after, [&](const Symbol::Term& term) -> std::optional<Symbol> {
        const auto found = std::ranges::find(passed, &term);
        if (found == passed.end()) return std::nullopt;
        return sum(Symbol::element(rows[found - passed.begin()]));
    });
    return split;
}

}  // namespace lamina
