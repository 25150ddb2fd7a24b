#include <lamina/framework/core/fail.h>
#include <lamina/framework/data/split.h>
#include <lamina/framework/objective/criterion.h>
#include <lamina/serialization/data_source.h>

#include <nlohmann/json.hpp>

namespace lamina {

void complete(Blueprint& blueprint, const DataSource& data) {
    if (blueprint.description) return;
    const Blueprint proposed = Blueprint::from_JSON(data.default_description(), "the default description");
    blueprint.origin = proposed.origin;
    blueprint.description = proposed.description;
    if (!blueprint.training) blueprint.training = proposed.training;
}

Model fit_model(Blueprint blueprint, const DataSource& data, SampleSpan training, const Execution& execution) {
    complete(blueprint, data);
    DataSource::Fit fit = training.empty() ? data.fit(in_order(data.size())) : data.fit(training);
    blueprint.preprocessing = std::move(fit.preprocessing);
    if (blueprint.classes.empty()) blueprint.classes = std::move(fit.classes);
    return blueprint.build(execution, fit.widths);
}

void check_dataset(const Dataset& data, const Model& model, const Path& file, const Path& targets_file) {
    within(file.string(), [&] { data.check(model.network); });
    if (targets_file.empty() || !model.training) return;
    const Criterion criterion(model.training->loss, model.network);
    within(targets_file.string(), [&] { data.check_targets(criterion); });
}

}  // namespace lamina
