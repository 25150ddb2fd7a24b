#include <lamina/framework/core/fail.h>
#include <lamina/framework/objective/objective.h>

#include <nlohmann/json.hpp>

namespace lamina {
namespace {

// Scales are kept in fp32, and so are their reciprocals.
constexpr Range usable_factor{.low = 1e-30, .high = 1e30};
constexpr double countable_in_fp32 = 1 << 24;

OutputLoss read_output_loss(const std::string& output, const Json& json, const std::string& path) {
    if (!json.is_object()) return {output, LossDefinition::from_JSON(json, path)};
    Fields fields = Fields::reading(json, path);
    OutputLoss entry{output, LossDefinition::read(fields)};
    fields.optional("weight", entry.weight, non_negative);
    fields.finish();
    return entry;
}

/// Whether the type's name alone says the same.
bool has_defaults(const LossDefinition& loss) {
    try {
        return LossDefinition::from_JSON(loss.type()).to_JSON() == loss.to_JSON();
    } catch (const Error&) {
        return false;  // It is not registered, or has a required key.
    }
}

}  // namespace

Losses Losses::from_JSON(const Json& json, const std::string& path) {
    // An output may itself be named "type"; its loss is then an object.
    const bool is_one = !json.is_object() || json.empty() || (json.contains("type") && !json["type"].is_object());
    if (is_one) return LossDefinition::from_JSON(json, path);

    Losses losses;
    for (const auto& [output, loss] : json.items())
        losses.push_back(read_output_loss(output, loss, Fields::reading(json, path).path_of(output)));
    return losses;
}

Json Losses::to_JSON() const {
    Json json = Json::object();
    for (OutputLoss entry : *this) {
        Json loss = entry.loss.to_JSON();
        if (entry.output.empty()) {
            if (size() > 1 || entry.weight != 1) fail("name the output of each loss, to weight it or to have several");
            return has_defaults(entry.loss) ? Json(entry.loss.type()) : loss;
        }
        if (json.contains(entry.output)) fail("the output '{}' has two losses; give it one", entry.output);
        Fields::writing(loss, entry.output).optional("weight", entry.weight, non_negative);
        json[entry.output] = loss;
    }
    return json;
}

void Regularization::fields(Fields& fields) {
    fields.optional("l1", l1, non_negative);
    fields.optional("l2", l2, non_negative);
    fields.optional("batch_divisor", batch_divisor, usable_factor);
}

void Clipping::fields(Fields& fields) {
    fields.optional("norm", norm, {.low = 0, .high = usable_factor.high});
    fields.optional("value", value, {.low = 0, .high = usable_factor.high});
}

void LossScaling::fields(Fields& fields) {
    fields.optional("initial_scale", initial_scale, usable_factor);
    fields.optional("growth_factor", growth_factor, {.low = 1, .high = usable_factor.high});
    fields.optional("backoff_factor", backoff_factor, {.low = usable_factor.low, .high = 1});
    fields.optional("growth_interval", growth_interval, {.low = 1, .high = countable_in_fp32});
}

void Objective::check() const {
    std::ignore = loss.to_JSON();
    Json json;
    Fields fields = Fields::writing(json);
    Objective checked = *this;
    checked.regularization.fields(fields);
    fields.optional("gradient_retention", checked.gradient_retention, fraction);
    if (checked.loss_scaling) checked.loss_scaling->fields(fields);
    checked.schedule.fields(fields);
    checked.clipping.fields(fields);
    fields.optional("accumulation", checked.accumulation, {.low = 1, .high = countable_in_fp32});
    if (by_sample && loss.empty()) fail("by_sample needs a loss in the objective");
}

}  // namespace lamina
