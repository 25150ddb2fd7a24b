#include <lamina/serialization/table/table_options.h>

#include <nlohmann/json.hpp>

namespace lamina {
namespace {

void list_fields(Fields fields, TableOptions& options) {
    fields.optional("target", options.target);
    fields.optional("ignore", options.ignore);
    fields.optional("categorical", options.categorical);
    fields.choice("task", options.task, {"auto", "classification", "regression"});
    fields.optional("window", options.window, TableOptions::row_counts);
    fields.optional("horizon", options.horizon, TableOptions::row_counts);
    fields.choice("decimal", options.decimal, {"auto", "point", "comma"});
    fields.finish();
}

Json all_keys_of(TableOptions options) {
    Json json = Json::object();
    list_fields(Fields::writing(json), options);
    return json;
}

}  // namespace

TableOptions TableOptions::over(const Json* block) const {
    TableOptions merged;
    if (block) list_fields(Fields::reading(*block, "data"), merged);
    const Json set_here = to_JSON();
    list_fields(Fields::reading(set_here), merged);
    return merged;
}

Json TableOptions::to_JSON() const {
    Json json = all_keys_of(*this);
    const Json defaults = all_keys_of({});
    for (const auto& [key, value] : defaults.items())
        if (json[key] == value) json.erase(key);
    return json;
}

}  // namespace lamina
