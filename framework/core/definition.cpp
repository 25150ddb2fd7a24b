#include <lamina/framework/core/definition.h>
#include <lamina/framework/core/fail.h>

#include <nlohmann/json.hpp>

namespace lamina {

template <class Product>
Json Definition<Product>::schema_of(const std::string& type) {
    Json schema;
    Fields fields = Fields::describing(schema);
    Registry<Reader>::instance().at(type, "type")(fields);
    return schema;
}

template <class Product>
Definition<Product> Definition<Product>::read(Fields& fields) {
    std::string type;
    fields.optional("type", type);
    const Reader reader = within(fields.path_of("type"), [&] {
        if (type.empty()) fail("this key is required (known: {})", join(registered_types()));
        return Registry<Reader>::instance().at(type, "type");
    });
    return reader(fields);
}

template <class Product>
Definition<Product> Definition<Product>::from_JSON(const Json& json, const std::string& path) {
    const Json object = json.is_string() ? Json{{"type", json}} : json;
    Fields fields = Fields::reading(object, path);
    Definition definition = read(fields);
    fields.finish();
    return definition;
}

template <class Product>
Json Definition<Product>::to_JSON() const {
    Json json{{"type", type_}};
    Fields fields = Fields::writing(json, type_);
    write_(fields);
    fields.finish();
    return json;
}

template <class Product>
void Definition<Product>::build(Product& product) const {
    [[maybe_unused]] const Json checked = to_JSON();
    build_(product);
}

template class Definition<Layer>;
template class Definition<Loss>;
template class Definition<Update>;

}  // namespace lamina
