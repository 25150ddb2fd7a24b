#include <lamina/framework/core/fail.h>
#include <lamina/framework/training/trainer.h>

#include <nlohmann/json.hpp>

namespace lamina {
namespace {

void run_fields(Fields& fields, TrainingOptions& options) {
    fields.optional("batch_size", options.batch_size, positive_count);
    fields.optional("epochs", options.epochs, positive_count);
    fields.optional("validation_split", options.validation_split, proper_fraction);
    fields.optional("shuffle", options.shuffle);
    fields.optional("seed", options.seed, non_negative);
}

}  // namespace

TrainingOptions TrainingOptions::from_JSON(const Json& json, const std::string& path) {
    Fields fields = Fields::reading(json, path);
    const Json* loss = fields.child("loss");
    const Json* optimizer = fields.child("optimizer");

    // The stand-in loss lets a misspelt key be reported as such, before the loss is missed.
    TrainingOptions options{.loss = LossDefinition::from_JSON(loss ? *loss : Json("mse"), fields.path_of("loss")),
                            .optimizer = OptimizerDefinition::from_JSON(optimizer ? *optimizer : Json("adam"),
                                                                        fields.path_of("optimizer"))};
    run_fields(fields, options);
    fields.finish();
    if (!loss)
        fail("{}: this key is required (known: {})", fields.path_of("loss"), join(LossDefinition::registered_types()));
    return options;
}

Json TrainingOptions::to_JSON() const {
    Json json{{"loss", loss.to_JSON()}, {"optimizer", optimizer.to_JSON()}};
    if (json["loss"].size() == 1) json["loss"] = loss.type();
    Fields fields = Fields::writing(json, "training");
    TrainingOptions options = *this;
    run_fields(fields, options);
    return json;
}

void TrainingOptions::check() const { std::ignore = to_JSON(); }

}  // namespace lamina
