#pragma once

#include <lamina/framework/core/axes.h>

#include <nlohmann/json_fwd.hpp>

#include <initializer_list>
#include <limits>
#include <string>
#include <string_view>
#include <vector>

namespace lamina {

using Json = nlohmann::ordered_json;

/// The numbers that a field accepts, ends included unless `excludes_high`.
struct Range {
    double low = std::numeric_limits<double>::lowest();
    double high = std::numeric_limits<double>::max();
    bool excludes_high = false;
};

inline constexpr Range non_negative{.low = 0};
inline constexpr Range positive_count{.low = 1, .high = max_elements};
inline constexpr Range fraction{.low = 0, .high = 1};
inline constexpr Range proper_fraction{.low = 0, .high = 1, .excludes_high = true};

/// Lets a type list its settings once, for reading JSON, writing it, describing it and checking values set in C++.
/// A value may be a bool, Index, double, pair of doubles, string, Names, Numbers, Axes, Padding, Shape or shapes.
class Fields {
public:
    /// `path`, such as "layers[2]", locates the object in error messages.
    static Fields reading(const Json& object, std::string path = {});
    static Fields writing(Json& object, std::string path = {});

    /// Makes `schema` the JSON Schema of an object with these keys. Their present values are the defaults.
    static Fields describing(Json& schema);

    template <class T>
    void required(std::string_view key, T& value, Range range = {}) {
        if (!visit(key, value, range)) note_missing(key);
    }

    /// Keeps `value` when the key is absent. An empty string or list is not written.
    template <class T>
    void optional(std::string_view key, T& value, Range range = {}) {
        visit(key, value, range);
    }

    /// An optional enumeration, with `names` in the order of its values.
    template <class Enum>
    void choice(std::string_view key, Enum& value, std::initializer_list<const char*> names) {
        value = static_cast<Enum>(choose(key, static_cast<size_t>(value), {names.begin(), names.end()}));
    }

    /// When reading, the value under `key` for the caller to interpret; null if absent. When describing, its schema.
    const Json* child(std::string_view key);

    /// After the last field: throws on an unknown key, then on a missing one.
    void finish() const;

    [[nodiscard]] std::string path_of(std::string_view key) const;

private:
    Fields(const Json* source, Json* destination, std::string path);

    template <class T>
    bool visit(std::string_view key, T& value, Range range);
    size_t choose(std::string_view key, size_t current, const std::vector<std::string>& names);
    void note_missing(std::string_view key);

    const Json* source_;
    Json* destination_;
    Json* schema_ = nullptr;
    std::string path_;
    std::vector<std::string> known_keys_;
    std::string missing_key_;
};

}  // namespace lamina
