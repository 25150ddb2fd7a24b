#pragma once

#include <lamina/framework/core/fields.h>
#include <lamina/framework/core/registry.h>

#include <concepts>
#include <functional>
#include <string>
#include <string_view>

namespace lamina {

/// A plain struct of settings, such as `Dense` or `Adam`, from which a `Product` is built.
template <class T, class Product>
concept SettingsFor = requires(T settings, Fields& fields, Product& product) {
    { T::type } -> std::convertible_to<std::string_view>;
    settings.fields(fields);
    std::as_const(settings).build(product);
};

/// Any settings for a layer, loss or update rule, whether they came from C++ or from JSON.
template <class Product>
class Definition {
public:
    template <SettingsFor<Product> Settings>
    Definition(const Settings& settings)
        : type_(Settings::type),
          write_([settings](Fields& fields) { Settings(settings).fields(fields); }),
          build_([settings](Product& product) { settings.build(product); }) {}

    /// Lets JSON name these settings by their `type`.
    template <SettingsFor<Product> Settings>
    static void register_type() {
        Registry<Reader>::instance().add(Settings::type, [](Fields& fields) {
            Settings settings;
            settings.fields(fields);
            return Definition(settings);
        });
    }

    static std::vector<std::string> registered_types() { return Registry<Reader>::instance().names(); }

    /// The JSON Schema of that type's own keys.
    static Json schema_of(const std::string& type);

    /// Reads "type" and that type's keys. The caller may read keys of its own, and then finishes `fields`.
    static Definition read(Fields& fields);

    /// From an object with a "type", or from the type's name alone.
    static Definition from_JSON(const Json& json, const std::string& path = {});
    [[nodiscard]] Json to_JSON() const;

    [[nodiscard]] const std::string& type() const { return type_; }

    /// Checks the settings' ranges, then applies them.
    void build(Product& product) const;

private:
    using Reader = Definition (*)(Fields&);

    std::string type_;
    std::function<void(Fields&)> write_;
    std::function<void(Product&)> build_;
};

class Layer;
class Loss;
class Update;

using LossDefinition = Definition<Loss>;
using OptimizerDefinition = Definition<Update>;

template <SettingsFor<Layer> Settings>
void register_layer() {
    Definition<Layer>::register_type<Settings>();
}

template <SettingsFor<Loss> Settings>
void register_loss() {
    LossDefinition::register_type<Settings>();
}

template <SettingsFor<Update> Settings>
void register_optimizer() {
    OptimizerDefinition::register_type<Settings>();
}

}  // namespace lamina
