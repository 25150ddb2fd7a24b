#include <lamina/framework/objective/loss.h>
#include <lamina/operators/losses/cross_entropy_op.h>
#include <lamina/operators/losses/losses.h>
#include <lamina/operators/losses/pointwise_loss_op.h>

namespace lamina {
namespace {

void reduction_field(Fields& fields, Reduction& reduction) { fields.choice("reduction", reduction, {"mean", "sum"}); }

/// Hosts a loss that depends on the error alone.
template <class Settings, class Formula>
void host_error(Loss& loss, const Settings& settings, const Formula& formula) {
    const auto of_error = [formula](const Symbol& y, const Symbol& target) { return formula(y - target); };
    loss.host(std::make_unique<PointwiseLossOp>(Settings::type, of_error), Loss::Target::Values, settings.reduction);
}

}  // namespace

void CrossEntropy::fields(Fields& fields) {
    fields.optional("class_weights", class_weights, non_negative);
    fields.optional("label_smoothing", label_smoothing, fraction);
    fields.optional("ignore_padding", ignore_padding);
    reduction_field(fields, reduction);
}

void CrossEntropy::build(Loss& loss) const {
    loss.host(std::make_unique<CrossEntropyOp>(class_weights, label_smoothing, ignore_padding), Loss::Target::Classes,
              reduction);
}

void BinaryCrossEntropy::fields(Fields& fields) { reduction_field(fields, reduction); }

void BinaryCrossEntropy::build(Loss& loss) const {
    const auto formula = [](const Symbol& y, const Symbol& target) {
        const Symbol odds = exp(-abs(y));  // Of the less likely outcome, so that nothing overflows.
        return LossTerm{y * (where(y > 0, 1, 0) - target) + log1p(odds), where(y > 0, 1, odds) / (1 + odds) - target};
    };
    loss.host(std::make_unique<PointwiseLossOp>(type, formula), Loss::Target::Probabilities, reduction);
}

void MeanSquaredError::fields(Fields& fields) { reduction_field(fields, reduction); }

void MeanSquaredError::build(Loss& loss) const {
    host_error(loss, *this, [](const Symbol& e) { return LossTerm{e * e, 2 * e}; });
}

void MeanAbsoluteError::fields(Fields& fields) { reduction_field(fields, reduction); }

void MeanAbsoluteError::build(Loss& loss) const {
    host_error(loss, *this, [](const Symbol& e) { return LossTerm{abs(e), sign_of(e)}; });
}

void Huber::fields(Fields& fields) {
    fields.optional("delta", delta, {.low = 1e-30});
    reduction_field(fields, reduction);
}

void Huber::build(Loss& loss) const {
    host_error(loss, *this, [limit = delta](const Symbol& e) {
        const Symbol clipped = where(e > limit, limit, where(e < -limit, -limit, e));
        return LossTerm{clipped * (e - 0.5 * clipped), clipped};
    });
}

void Minkowski::fields(Fields& fields) {
    fields.optional("p", p, {.low = 1});
    reduction_field(fields, reduction);
}

void Minkowski::build(Loss& loss) const {
    host_error(loss, *this, [power = p](const Symbol& e) {
        const Symbol lower_power = where(abs(e) <= 0, 0, exp((power - 1) * log(abs(e))));
        return LossTerm{lower_power * abs(e), power * lower_power * sign_of(e)};
    });
}

void register_builtin_losses() {
    register_loss<CrossEntropy>();
    register_loss<BinaryCrossEntropy>();
    register_loss<MeanSquaredError>();
    register_loss<MeanAbsoluteError>();
    register_loss<Huber>();
    register_loss<Minkowski>();
}

}  // namespace lamina
