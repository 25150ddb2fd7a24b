#include <lamina/framework/core/fail.h>
#include <lamina/framework/device/context.h>
#include <lamina/framework/objective/accumulator.h>
#include <lamina/framework/objective/criterion.h>

#include <limits>

namespace lamina {
namespace {

bool averages(const Criterion* criterion) {
    if (!criterion) return false;
    const std::vector<Loss>& losses = criterion->losses();
    const bool is_mean = losses.front().reduction() == Reduction::Mean;
    for (const Loss& loss : losses)
        if ((loss.reduction() == Reduction::Mean) != is_mean || (loss.divides_by_weights() && losses.size() > 1))
            fail("to accumulate gradients, several losses must all be sums, or all be means without class weights");
    return is_mean;
}

Tensor scalar_on(Device device, double value = 0) {
    return Tensor::copy_of(TensorView::of(&value, {1}), DataType::F64, device);
}

}  // namespace

Accumulator::Accumulator(Index batches, const Criterion* criterion, Symbol usable, Device device)
    : batches_(batches),
      averages_(averages(criterion)),
      usable_(std::move(usable)),
      batch_weight_(scalar_on(device, 1)),
      weight_(scalar_on(device)),
      done_in_group_(scalar_on(device)),
      done_in_epoch_(scalar_on(device)),
      batches_per_epoch_(scalar_on(device, std::numeric_limits<double>::infinity())) {}

Symbol Accumulator::share() const { return usable_ * Symbol::scalar(&batch_weight_); }

Symbol Accumulator::mean_of(const Symbol& sum, const Symbol& weight) const {
    return averages_ ? sum * where(weight > 0, 1 / weight, 0) : sum;
}

std::pair<Symbol, Symbol> Accumulator::add(Sweep& sweep, const Symbol& gradient, const TensorView& weights) {
    const Tensor& sums = sums_.emplace_back(Tensor::zeros_like(weights));
    const Symbol weight = Symbol::scalar(&weight_);
    const Symbol sum = where(weight > 0, Symbol::element(&sums), 0) + where(share() > 0, share() * gradient, 0);
    sweep.store(&sums, sum);
    return {mean_of(sum, weight + share()), mean_of(Symbol::element(&sums), weight)};
}

void Accumulator::count_batch(Sweep& sweep) const {
    sweep.store_channels(&weight_, Symbol::scalar(&weight_) + share());
}

Comparison Accumulator::ends_epoch() const {
    return Symbol::scalar(&done_in_epoch_) + 1 >= Symbol::scalar(&batches_per_epoch_);
}

Comparison Accumulator::ends_group() const {
    const auto batches = static_cast<double>(batches_);
    return where(ends_epoch(), batches, Symbol::scalar(&done_in_group_) + 1) >= batches;
}

Symbol Accumulator::is_due() const { return where(ends_group(), where(Symbol::scalar(&weight_) > 0, 1, 0), 0); }

void Accumulator::end_step(Sweep& sweep) const {
    sweep.store_channels(&weight_, where(ends_group(), 0, Symbol::scalar(&weight_)));
    sweep.store_channels(&done_in_group_, where(ends_group(), 0, Symbol::scalar(&done_in_group_) + 1));
    sweep.store_channels(&done_in_epoch_, where(ends_epoch(), 0, Symbol::scalar(&done_in_epoch_) + 1));
}

void Accumulator::begin_run(Index batches_per_epoch, Context& context) {
    const auto batches = static_cast<double>(batches_per_epoch);
    context.copy(&batches, batches_per_epoch_.data, sizeof batches);
    for (const Tensor* count : {&weight_, &done_in_group_, &done_in_epoch_})
        context.fill(count->data, 0, count->bytes());
}

std::vector<TensorView> Accumulator::state() const {
    std::vector<TensorView> views{weight_, done_in_group_, done_in_epoch_, batches_per_epoch_};
    views.insert(views.end(), sums_.begin(), sums_.end());
    return views;
}

}  // namespace lamina
