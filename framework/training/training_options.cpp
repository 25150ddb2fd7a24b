#include <lamina/framework/core/fail.h>
#include <lamina/framework/training/trainer.h>

#include <nlohmann/json.hpp>

namespace lamina {
namespace {

template <class Settings>
std::optional<Settings> read_block(Fields& parent, const char* key) {
    const Json* json = parent.child(key);
    if (!json) return std::nullopt;
    // As for a loss or an optimizer, a schedule's type may stand alone.
    const Json object = json->is_string() && std::is_same_v<Settings, RateSchedule> ? Json{{"type", *json}} : *json;
    Fields fields = Fields::reading(object, parent.path_of(key));
    Settings settings;
    settings.fields(fields);
    fields.finish();
    return settings;
}

template <class Settings>
void write_block(Json& parent, const std::string& key, Settings settings) {
    Fields fields = Fields::writing(parent[key], "training." + key);
    settings.fields(fields);
}

}  // namespace

void TrainingOptions::run_fields(Fields& fields) {
    fields.optional("batch_size", batch_size, positive_count);
    fields.optional("epochs", epochs, positive_count);
    fields.optional("validation_split", validation_split, proper_fraction);
    fields.optional("patience", patience, {.low = 0, .high = max_elements});
    fields.optional("shuffle", shuffle);
    fields.optional("seed", seed, non_negative);
    fields.optional("gradient_retention", gradient_retention, fraction);
    fields.optional("accumulation", accumulation, positive_count);
    fields.optional("per_rank_statistics", per_rank_statistics);
}

TrainingOptions TrainingOptions::from_JSON(const Json& json, const std::string& path) {
    Fields fields = Fields::reading(json, path);
    const Json* loss = fields.child("loss");
    const Json* optimizer = fields.child("optimizer");

    // The stand-in loss lets a misspelt key be reported as such, before the loss is missed.
    TrainingOptions options{.loss = Losses::from_JSON(loss ? *loss : Json("mse"), fields.path_of("loss")),
                            .optimizer = OptimizerDefinition::from_JSON(optimizer ? *optimizer : Json("adam"),
                                                                        fields.path_of("optimizer"))};
    options.run_fields(fields);
    options.regularization = read_block<Regularization>(fields, "regularization").value_or(Regularization{});
    options.loss_scaling = read_block<LossScaling>(fields, "loss_scaling");
    options.schedule = read_block<RateSchedule>(fields, "schedule").value_or(RateSchedule{});
    options.clipping = read_block<Clipping>(fields, "clipping").value_or(Clipping{});
    fields.finish();
    if (!loss)
        fail("{}: this key is required (known: {})", fields.path_of("loss"), join(LossDefinition::registered_types()));
    return options;
}

Json TrainingOptions::to_JSON() const {
    if (loss.empty()) fail("training needs a loss");
    Json json{{"loss", loss.to_JSON()}, {"optimizer", optimizer.to_JSON()}};
    Fields fields = Fields::writing(json, "training");
    TrainingOptions options = *this;
    options.run_fields(fields);
    if (gradient_retention == 0) json.erase("gradient_retention");
    if (patience == 0) json.erase("patience");
    if (accumulation == 1) json.erase("accumulation");
    if (!per_rank_statistics) json.erase("per_rank_statistics");
    if (regularization != Regularization{}) write_block(json, "regularization", regularization);
    if (loss_scaling) write_block(json, "loss_scaling", *loss_scaling);
    if (schedule != RateSchedule{}) write_block(json, "schedule", schedule);
    if (clipping != Clipping{}) write_block(json, "clipping", clipping);
    return json;
}

Objective TrainingOptions::objective() const {
    return {.loss = loss,
            .optimizer = optimizer,
            .regularization = regularization,
            .gradient_retention = gradient_retention,
            .loss_scaling = loss_scaling,
            .schedule = schedule,
            .clipping = clipping,
            .accumulation = accumulation};
}

void TrainingOptions::check() const { std::ignore = to_JSON(); }

}  // namespace lamina
