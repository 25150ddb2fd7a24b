#include <lamina/serialization/images/image_settings.h>

#include <nlohmann/json.hpp>

namespace lamina {
namespace {

void list_fields(Fields fields, ImageSettings& settings) {
    fields.choice("resize", settings.framing, {"crop", "stretch"});
    fields.optional("mean", settings.transform.mean);
    fields.optional("deviation", settings.transform.deviation);
    fields.optional("flip", settings.transform.flip);
    fields.optional("crop", settings.transform.crop, proper_fraction);
    fields.finish();
}

}  // namespace

void ImageSettings::read(const Json& json, std::string path) {
    list_fields(Fields::reading(json, std::move(path)), *this);
}

Json ImageSettings::to_JSON() const {
    Json json = Json::object();
    ImageSettings settings = *this;
    list_fields(Fields::writing(json), settings);
    return json;
}

}  // namespace lamina
