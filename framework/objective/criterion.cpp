#include <lamina/framework/core/fail.h>
#include <lamina/framework/kernel/counters.h>
#include <lamina/framework/objective/criterion.h>

#include <nlohmann/json.hpp>

#include <algorithm>

namespace lamina {

Criterion::Criterion(const Losses& losses, const Network& network) {
    if (losses.empty()) fail("there is no loss; give one");
    for (const OutputLoss& loss : losses) losses_.emplace_back(loss, network);
    std::ignore = losses.to_JSON();  // Checks the weights, and that no output has two losses.
}

const Loss* Criterion::loss_of(size_t output) const {
    const auto found = std::ranges::find(losses_, output, &Loss::output);
    return found == losses_.end() ? nullptr : &*found;
}

void Criterion::check(size_t position, const TensorView& targets, Index samples) const {
    const Loss& loss = losses_[position];
    if (losses_.size() == 1)
        loss.check(targets, samples);
    else
        within(loss.output_name(), [&] { loss.check(targets, samples); });
}

Metrics Criterion::metrics(const Counters& counters) const {
    const Counters::Reading reading = counters.read();
    Metrics metrics{.samples = reading.samples};
    for (const Loss& loss : losses_) {
        const Counters::Totals& totals = reading.totals[loss.output()];
        const auto count = static_cast<double>(metrics.samples) * static_cast<double>(loss.term_count());
        const auto mean = [](double total, double divisor) { return divisor == 0 ? total : total / divisor; };

        const double value = loss.reduction() == Reduction::Sum
                                 ? totals.terms
                                 : mean(totals.terms, loss.weighs_terms() ? totals.weights : count);
        const auto accuracy = loss.has_accuracy()
                                  ? std::optional(mean(totals.hits, loss.ignores_padding() ? totals.weights : count))
                                  : std::nullopt;
        metrics.loss += loss.weight() * value;
        if (losses_.size() == 1)
            metrics.accuracy = accuracy;
        else
            metrics.outputs.push_back({loss.output_name(), value, accuracy});
    }
    return metrics;
}

}  // namespace lamina
