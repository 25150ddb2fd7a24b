#include <lamina/framework/core/fail.h>
#include <lamina/framework/objective/update.h>
#include <lamina/operators/optimizers/optimizers.h>

#include <cmath>

namespace lamina {
namespace {

Symbol decayed_gradient(const Update& update, double weight_decay) {
    return weight_decay == 0 ? update.gradient : update.gradient + weight_decay * update.weight;
}

/// Moves an exponential average towards `latest`, and returns it.
Symbol track(Symbol& average, const Symbol& latest, double decay) {
    return average = average + (1 - decay) * (latest - average);
}

template <class Settings>
void adam_fields(Fields& fields, Settings& adam) {
    fields.optional("learning_rate", adam.learning_rate, non_negative);
    fields.optional("betas", adam.betas, proper_fraction);
    fields.optional("eps", adam.eps, non_negative);
    fields.optional("weight_decay", adam.weight_decay, non_negative);
    fields.optional("amsgrad", adam.amsgrad);
}

/// What Adam subtracts from a weight.
template <class Settings>
Symbol adam_step(Update& update, const Symbol& gradient, const Settings& adam) {
    const auto [beta1, beta2] = adam.betas;
    const Symbol mean = track(update.state(), gradient, beta1);
    const Symbol square = track(update.state(), gradient * gradient, beta2);

    Symbol scale = square;
    if (adam.amsgrad) {
        Symbol& largest = update.state();
        scale = largest = where(largest > square, largest, square);
    }

    // 1 - beta^step, in a form that keeps its digits in fp32.
    const auto correction = [&](double beta) { return beta == 0 ? 1 : -expm1(update.step * std::log(beta)); };
    const Symbol rate = update.learning_rate(adam.learning_rate) / correction(beta1);
    return rate * mean / (sqrt(scale) * (1 / sqrt(correction(beta2))) + adam.eps);
}

}  // namespace

void Sgd::fields(Fields& fields) {
    fields.optional("learning_rate", learning_rate, non_negative);
    fields.optional("momentum", momentum, non_negative);
    fields.optional("dampening", dampening, fraction);
    fields.optional("weight_decay", weight_decay, non_negative);
    fields.optional("nesterov", nesterov);
    if (nesterov && (momentum == 0 || dampening != 0))
        fail("{}: needs a momentum above 0 and no dampening", fields.path_of("nesterov"));
}

void Sgd::build(Update& update) const {
    Symbol direction = decayed_gradient(update, weight_decay);
    if (momentum != 0) {
        // The first gradient is not dampened.
        Symbol& velocity = update.state();
        velocity =
            momentum * velocity + (dampening == 0 ? direction : where(update.step > 1, 1 - dampening, 1) * direction);
        direction = nesterov ? direction + momentum * velocity : velocity;
    }
    update.weight = update.weight - update.learning_rate(learning_rate) * direction;
}

void Adam::fields(Fields& fields) { adam_fields(fields, *this); }

void Adam::build(Update& update) const {
    update.weight = update.weight - adam_step(update, decayed_gradient(update, weight_decay), *this);
}

void AdamW::fields(Fields& fields) { adam_fields(fields, *this); }

void AdamW::build(Update& update) const {
    const Symbol kept = 1 - update.learning_rate(learning_rate) * weight_decay;
    update.weight = update.weight * kept - adam_step(update, update.gradient, *this);
}

void Adagrad::fields(Fields& fields) {
    fields.optional("learning_rate", learning_rate, non_negative);
    fields.optional("lr_decay", lr_decay, non_negative);
    fields.optional("weight_decay", weight_decay, non_negative);
    fields.optional("initial_accumulator_value", initial_accumulator_value, non_negative);
    fields.optional("eps", eps, non_negative);
}

void Adagrad::build(Update& update) const {
    const Symbol gradient = decayed_gradient(update, weight_decay);
    Symbol& squares = update.state();
    squares = squares + gradient * gradient;
    const Symbol rate = update.learning_rate(learning_rate) / (1 + (update.step - 1) * lr_decay);
    update.weight = update.weight - rate * gradient / (sqrt(squares + initial_accumulator_value) + eps);
}

void Adadelta::fields(Fields& fields) {
    fields.optional("learning_rate", learning_rate, non_negative);
    fields.optional("rho", rho, fraction);
    fields.optional("eps", eps, non_negative);
    fields.optional("weight_decay", weight_decay, non_negative);
}

void Adadelta::build(Update& update) const {
    const Symbol gradient = decayed_gradient(update, weight_decay);
    const Symbol square = track(update.state(), gradient * gradient, rho);
    Symbol& squared_change = update.state();
    const Symbol change = gradient * sqrt((squared_change + eps) / (square + eps));
    track(squared_change, change * change, rho);
    update.weight = update.weight - update.learning_rate(learning_rate) * change;
}

void RmsProp::fields(Fields& fields) {
    fields.optional("learning_rate", learning_rate, non_negative);
    fields.optional("alpha", alpha, fraction);
    fields.optional("eps", eps, non_negative);
    fields.optional("weight_decay", weight_decay, non_negative);
    fields.optional("momentum", momentum, non_negative);
    fields.optional("centered", centered);
}

void RmsProp::build(Update& update) const {
    const Symbol gradient = decayed_gradient(update, weight_decay);
    Symbol spread = track(update.state(), gradient * gradient, alpha);
    if (centered) {
        // Rounding can take the variance of a steady gradient below zero.
        const Symbol mean = track(update.state(), gradient, alpha);
        const Symbol variance = spread - mean * mean;
        spread = where(variance < 0, 0, variance);
    }
    Symbol direction = gradient / (sqrt(spread) + eps);
    if (momentum != 0) {
        Symbol& velocity = update.state();
        direction = velocity = momentum * velocity + direction;
    }
    update.weight = update.weight - update.learning_rate(learning_rate) * direction;
}

void register_builtin_optimizers() {
    register_optimizer<Sgd>();
    register_optimizer<Adam>();
    register_optimizer<AdamW>();
    register_optimizer<Adagrad>();
    register_optimizer<Adadelta>();
    register_optimizer<RmsProp>();
}

}  // namespace lamina
