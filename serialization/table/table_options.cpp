#include <lamina/serialization/table/table_options.h>

#include <nlohmann/json.hpp>

namespace lamina {
namespace {

void list_fields(Fields fields, TableOptions& options) {
    options.fields(fields);
    fields.finish();
}

Json all_keys_of(TableOptions options) {
    Json json = Json::object();
    list_fields(Fields::writing(json), options);
    return json;
}

}  // namespace

void TableOptions::fields(Fields& fields) {
    fields.optional("target", target);
    fields.optional("ignore", ignore);
    fields.optional("categorical", categorical);
    fields.choice("task", task, {"auto", "classification", "regression"});
    fields.optional("window", window, row_counts);
    fields.optional("horizon", horizon, row_counts);
    fields.choice("decimal", decimal, {"auto", "point", "comma"});
}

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
