#include <lamina/framework/kernel/counters.h>
#include <lamina/framework/objective/loss_scaler.h>
#include <lamina/framework/objective/loss_steps.h>
#include <lamina/framework/objective/optimizer.h>

namespace lamina {

Symbol hits_of(const Loss& loss, const Node& node) {
    if (loss.ignores_padding())
        return Symbol::element(node.outputs[Loss::hits]) * Symbol::element(node.outputs[Loss::term_weights]);
    if (loss.classifies()) return Symbol::element(node.outputs[Loss::hits]);
    const Symbol is_positive = where(Symbol::element(node.inputs[1]) > 0.5, 1, 0);
    return where(Symbol::element(node.input()) > 0, is_positive, 1 - is_positive);
}

double slope_of(const Loss& loss, const Node& node, const Portion& portion) {
    const bool divides_by_count = loss.reduction() == Reduction::Mean && !loss.weighs_terms();
    return loss.weight() / (divides_by_count ? static_cast<double>(portion.in_whole(node.output()->size())) : 1);
}

void LossSteps::give_known_delta(const Loss& loss, const Node& node) {
    if (!loss.divides_by_weights()) give_delta(node, slope_of(loss, node, plan_.portion()));
}

void LossSteps::add_reduction(const Loss& loss, const Node& node, Sweep sweep) {
    const Counters::TotalViews& totals = plan_.counters().totals[loss.output()];
    const TensorRef terms = node.output();
    sweep.size = terms->size();
    const Portion& portion = plan_.portion();
    const auto count = [&](const TensorView& total, const Symbol& value) {
        if (!portion.is_idle()) sweep.accumulate(&total, value);
    };
    count(totals.terms, sum(Symbol::element(terms)));
    if (loss.has_accuracy()) count(totals.hits, sum(hits_of(loss, node)));

    Symbol weights = static_cast<double>(portion.in_whole(node.input()->shape[0]));
    if (loss.weighs_terms()) {
        const Symbol own = sum(Symbol::element(node.outputs[Loss::term_weights]));
        count(totals.weights, own);
        weights = portion.collective ? sum_over_ranks(own) : own;
    }
    const Optimizer* optimizer = uses_.optimizer;
    if (optimizer && optimizer->batch_weight()) sweep.store_channels(optimizer->batch_weight(), weights);
    if (loss.divides_by_weights()) {
        const TensorRef share = plan_.tensor({1}, Element::Wide);
        sweep.store_channels(share, where(weights > 0, slope_of(loss, node, portion) / weights, 0));
        give_delta(node, Symbol::scalar(share));
    }

    // The terms of other losses are formulas, which this sweep can take in if it stays in line.
    const auto add = [&] { plan_.add("metrics", sweep); };
    if (uses_.runs_whole_steps && loss.classifies())
        plan_.aside(add);
    else
        add();
}

void LossSteps::give_delta(const Node& node, const Symbol& slope) {
    if (plan_.needs_delta(node.output()) && !uses_.is_by_sample) plan_.give_delta(node.output(), scaled(slope));
}

Symbol LossSteps::scaled(const Symbol& delta) const { return uses_.scaler ? delta * uses_.scaler->scale() : delta; }

}  // namespace lamina
