#include <lamina/serialization/images/image_settings.h>

#include <nlohmann/json.hpp>

namespace lamina {

void ImageSettings::fields(Fields& fields) {
    fields.choice("resize", framing, {"crop", "stretch"});
    fields.optional("mean", transform.mean);
    fields.optional("deviation", transform.deviation);
    fields.optional("flip", transform.flip);
    fields.optional("crop", transform.crop, proper_fraction);
}

void ImageSettings::read(const Json& json, std::string path) {
    Fields reader = Fields::reading(json, std::move(path));
    fields(reader);
    reader.finish();
}

Json ImageSettings::to_JSON() const {
    Json json = Json::object();
    Fields writer = Fields::writing(json);
    ImageSettings(*this).fields(writer);
    writer.finish();
    return json;
}

}  // namespace lamina
