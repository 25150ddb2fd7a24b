#include <lamina/framework/formula/symbol.h>
#include <lamina/framework/objective/rate_schedule.h>

#include <cmath>
#include <numbers>

namespace lamina {
namespace {

/// Of x >= 0. Adding a number that takes up all the digits rounds the fraction away.
Symbol whole_part(const Symbol& x, int digits) {
    const double large = std::ldexp(1, digits - 1);
    const Symbol nearest = (x + large) - large;
    return where(nearest > x, nearest - 1, nearest);
}

/// Of an angle up to a right one, to nine digits.
Symbol sine(const Symbol& angle) {
    const Symbol square = angle * angle;
    Symbol series = 1;
    for (int power = 13; power > 1; power -= 2) series = 1 - square * (1.0 / (power * (power - 1))) * series;
    return angle * series;
}

/// From `first` to `last` along half a cosine, as `done` goes from 0 to `length`; then `last`.
Symbol ease(const Symbol& first, const Symbol& last, const Symbol& done, const Symbol& length) {
    const Symbol root = sine(where(done < length, (length - done) / length, 0) * (std::numbers::pi / 2));
    return last + (first - last) * root * root;
}

Symbol one_cycle(const Symbol& done, const Symbol& rise, const Symbol& total) {
    constexpr double initial = 1.0 / 25;
    constexpr double final = initial / 1e4;
    const Symbol peak = rise - 1;
    const Comparison rises = done <= peak;
    return ease(where(rises, initial, 1), where(rises, 1, final), where(rises, done, done - peak),
                where(rises, peak, total - rise));
}

}  // namespace

void RateSchedule::fields(Fields& fields) {
    fields.choice("type", type, {"constant", "step", "cosine", "one_cycle"});
    fields.optional("warmup_epochs", warmup_epochs, {.low = 0, .high = max_elements});
    if (type == Type::Cosine) fields.optional("final_factor", final_factor, fraction);
    if (type != Type::Step) return;
    fields.optional("step_epochs", step_epochs, {.low = 1e-6, .high = max_elements});
    fields.optional("step_factor", step_factor, {.low = 1e-30, .high = 1});
}

Symbol RateSchedule::factor(const Symbol& done, const Symbol& per_epoch, const Symbol& epochs, int digits) const {
    const Symbol total = per_epoch * epochs;
    const Symbol warmup = per_epoch * warmup_epochs;
    if (type == Type::OneCycle) return one_cycle(done, warmup_epochs > 0 ? warmup : 0.3 * total, total);

    Symbol decay = 1;
    if (type == Type::Cosine) decay = ease(1, final_factor, where(done > warmup, done - warmup, 0), total - warmup);
    // Half an update keeps rounding from deciding on which side of a drop it falls.
    if (type == Type::Step)
        decay = exp(std::log(step_factor) * whole_part((done + 0.5) / (per_epoch * step_epochs), digits));
    return warmup_epochs > 0 ? where(done < warmup, where(done + 1 < warmup, (done + 1) / warmup, 1), decay) : decay;
}

}  // namespace lamina
