#include <lamina/framework/core/fail.h>
#include <lamina/framework/core/fields.h>
#include <lamina/framework/core/numbers.h>
#include <lamina/framework/core/shape.h>
#include <lamina/framework/core/spelling.h>

#include <nlohmann/json.hpp>

#include <algorithm>
#include <array>
#include <cmath>

namespace lamina {
namespace {

[[noreturn]] void expected(std::string_view what, const Json& json) {
    constexpr size_t longest = 60;
    const std::string found = json.dump(-1, ' ', true, Json::error_handler_t::replace);
    fail("expected {}, found {}{}", what, found.substr(0, longest), found.size() > longest ? "..." : "");
}

void check_range(double value, Range range) {
    if (!std::isfinite(value)) fail("must be a finite number");
    if (value < range.low) fail("must be at least {}, not {}", range.low, value);
    if (range.excludes_high && value >= range.high) fail("must be less than {}, not {}", range.high, value);
    if (value > range.high) fail("must be at most {}, not {}", range.high, value);
}

void read(const Json& json, bool& value, Range /*range*/) {
    if (!json.is_boolean()) expected("true or false", json);
    value = json.get<bool>();
}

void read(const Json& json, double& value, Range range) {
    if (!json.is_number()) expected("a number", json);
    value = json.get<double>();
    check_range(value, range);
}

// Programs that write every number with a decimal point give 3.0 for 3.
void read(const Json& json, Index& value, Range range) {
    const bool fits = json.is_number_unsigned() ? json.get<std::uint64_t>() <= std::numeric_limits<Index>::max()
                                                : json.is_number_integer();
    const bool whole = json.is_number_float() && std::abs(json.get<double>()) < 0x1p53 &&
                       std::floor(json.get<double>()) == json.get<double>();
    if (!fits && !whole) expected("a whole number", json);
    value = json.get<Index>();
    check_range(static_cast<double>(value), range);
}

void read(const Json& json, std::string& value, Range /*range*/) {
    if (!json.is_string()) expected("text in quotes", json);
    value = json.get<std::string>();
}

void read(const Json& json, Shape& value, Range range);

template <class T>
void read(const Json& json, std::vector<T>& values, Range range) {
    if (!json.is_array()) expected("a list", json);
    values.resize(json.size());
    for (size_t i = 0; i < values.size(); ++i) read(json[i], values[i], range);
}

void read(const Json& json, Shape& value, Range range) {
    std::vector<Index> extents;
    read(json, extents, range);
    value = Shape(extents);
}

template <class T>
void read_one_or_more(const Json& json, std::vector<T>& values, Range range) {
    if (json.is_array() && json.empty()) expected("at least one entry", json);
    read(json.is_array() ? json : Json::array({json}), values, range);
}

void read(const Json& json, Names& value, Range range) { read_one_or_more<std::string>(json, value, range); }
void read(const Json& json, Numbers& value, Range range) { read_one_or_more<double>(json, value, range); }
void read(const Json& json, Axes& value, Range range) { read_one_or_more(json, value.sizes, range); }

void read(const Json& json, std::array<double, 2>& value, Range range) {
    if (!json.is_array() || json.size() != 2) expected("a list of two numbers", json);
    read(json[0], value[0], range);
    read(json[1], value[1], range);
}

void read(const Json& json, Padding& value, Range /*range*/) {
    constexpr Range cells{.low = 0, .high = max_elements};
    value = json == "same" ? Padding::same() : Padding();
    if (json == "same" || json == "valid") return;
    if (json.is_string() || json.empty()) expected(R"(a number, a list, "same" or "valid")", json);

    value = Padding::uneven({}, {});
    for (const Json& axis : json.is_array() ? json : Json::array({json})) {
        if (axis.is_array() && axis.size() != 2) expected("a pair [before, after]", axis);
        read(axis.is_array() ? axis[0] : axis, value.before.sizes.emplace_back(), cells);
        read(axis.is_array() ? axis[1] : axis, value.after.sizes.emplace_back(), cells);
    }
}

// Null stands for "leave the key out".
template <class T>
Json written(const T& value) {
    return value;
}

template <class T>
Json one_or_more(const std::vector<T>& values) {
    if (values.empty()) return {};
    return values.size() == 1 ? Json(values.front()) : Json(values);
}

Json written(const std::string& value) { return value.empty() ? Json() : Json(value); }
Json written(const Names& value) { return one_or_more(value); }
Json written(const Numbers& value) { return one_or_more(value); }
Json written(const Axes& value) { return one_or_more(value.sizes); }
Json written(const Shape& value) { return std::vector(value.begin(), value.end()); }

Json written(const std::vector<Shape>& shapes) {
    Json list;
    for (const Shape& shape : shapes) list.push_back(written(shape));
    return list;
}

Json written(const Padding& value) {
    if (value.keeps_size) return "same";
    if (value.before == value.after) return written(value.before);

    const size_t rank = std::max(value.before.sizes.size(), value.after.sizes.size());
    if (value.before.sizes.size() != value.after.sizes.size() &&
        std::min(value.before.sizes.size(), value.after.sizes.size()) != 1)
        fail("the cells before and after are given for different numbers of axes");
    Json list;
    for (size_t axis = 0; axis < rank; ++axis) list.push_back(Json::array({value.before[axis], value.after[axis]}));
    return list;
}

template <class Number>
Json number_schema(Range range) {
    const auto bound = [](double value) { return Json(static_cast<Number>(value)); };
    Json schema{{"type", std::is_integral_v<Number> ? "integer" : "number"}};
    if (range.low != Range().low) schema["minimum"] = bound(range.low);
    if (range.high != Range().high) schema[range.excludes_high ? "exclusiveMaximum" : "maximum"] = bound(range.high);
    return schema;
}

Json list_of(const Json& item) { return {{"type", "array"}, {"items", item}}; }
Json pair_of(const Json& item) { return {{"type", "array"}, {"items", item}, {"minItems", 2}, {"maxItems", 2}}; }
Json filled_list_of(const Json& item) { return {{"type", "array"}, {"items", item}, {"minItems", 1}}; }
Json any_of(const std::vector<Json>& choices) { return {{"anyOf", choices}}; }
Json one_or_more_of(const Json& item) { return any_of({item, filled_list_of(item)}); }

// What `read` accepts for each type.
Json described(bool /*value*/, Range /*range*/) { return {{"type", "boolean"}}; }
Json described(double /*value*/, Range range) { return number_schema<double>(range); }
Json described(Index /*value*/, Range range) { return number_schema<Index>(range); }
Json described(const std::string& /*value*/, Range /*range*/) { return {{"type", "string"}}; }
Json described(const Names& /*value*/, Range range) { return one_or_more_of(described(std::string(), range)); }
Json described(const Numbers& /*value*/, Range range) { return one_or_more_of(number_schema<double>(range)); }
Json described(const Axes& /*value*/, Range range) { return one_or_more_of(number_schema<Index>(range)); }
Json described(const Shape& /*value*/, Range range) { return list_of(number_schema<Index>(range)); }
Json described(const std::vector<Shape>& /*value*/, Range range) { return list_of(described(Shape(), range)); }
Json described(const std::array<double, 2>& /*value*/, Range range) { return pair_of(number_schema<double>(range)); }

Json described(const Padding& /*value*/, Range /*range*/) {
    const Json cells = number_schema<Index>(non_negative);
    return any_of({cells, filled_list_of(any_of({cells, pair_of(cells)})), {{"enum", Json::array({"same", "valid"})}}});
}

}  // namespace

Fields::Fields(const Json* source, Json* destination, std::string path)
    : source_(source), destination_(destination), path_(std::move(path)) {}

Fields Fields::reading(const Json& object, std::string path) {
    if (!object.is_object()) within(path.empty() ? "top level" : path, [&] { expected("an object", object); });
    return {&object, nullptr, std::move(path)};
}

Fields Fields::writing(Json& object, std::string path) { return {nullptr, &object, std::move(path)}; }

Fields Fields::describing(Json& schema) {
    schema = {{"type", "object"}, {"additionalProperties", false}, {"properties", Json::object()}};
    Fields fields(nullptr, nullptr, {});
    fields.schema_ = &schema;
    return fields;
}

std::string Fields::path_of(std::string_view key) const {
    return path_.empty() ? std::string(key) : fmt::format("{}.{}", path_, key);
}

const Json* Fields::child(std::string_view key) {
    known_keys_.emplace_back(key);
    if (schema_) return &((*schema_)["properties"][std::string(key)] = Json::object());
    if (!source_) return nullptr;
    const auto found = source_->find(std::string(key));
    return found == source_->end() ? nullptr : &*found;
}

template <class T>
bool Fields::visit(std::string_view key, T& value, Range range) {
    if (schema_) {
        Json& schema = (*schema_)["properties"][std::string(key)] = described(value, range);
        // A value outside the range, such as a count of 0, stands for "not given".
        const Json usual = written(value);
        if (!usual.is_null() && !(usual.is_number() && usual < range.low)) schema["default"] = usual;
        return false;
    }
    return within(path_of(key), [&] {
        const Json* json = child(key);
        if (destination_) {
            // Reading back what was written holds values from C++ to the same checks as those from files.
            const Json text = written(value);
            if (text.is_null()) return false;
            json = &((*destination_)[std::string(key)] = text);
        }
        if (!json) return false;
        T checked = value;
        read(*json, checked, range);
        if (source_) value = std::move(checked);
        return true;
    });
}

size_t Fields::choose(std::string_view key, size_t current, const std::vector<std::string>& names) {
    std::string name = names.at(current);
    optional(key, name);
    if (schema_) (*schema_)["properties"][std::string(key)]["enum"] = names;
    const auto found = std::ranges::find(names, name);
    if (found == names.end()) fail("{}: {}", path_of(key), unknown_name_message("value", name, names));
    return static_cast<size_t>(found - names.begin());
}

void Fields::note_missing(std::string_view key) {
    if (schema_) {
        (*schema_)["properties"][std::string(key)].erase("default");
        (*schema_)["required"].push_back(key);
    } else if (missing_key_.empty()) {
        missing_key_ = key;
    }
}

void Fields::finish() const {
    if (source_) {
        for (const auto& [key, value] : source_->items())
            if (std::ranges::find(known_keys_, key) == known_keys_.end())
                fail("{}: {}", path_of(key.substr(0, 200)), unknown_name_message("key", key, known_keys_));
    }
    if (!missing_key_.empty()) fail("{}: this key is required", path_of(missing_key_));
}

template bool Fields::visit(std::string_view, bool&, Range);
template bool Fields::visit(std::string_view, Index&, Range);
template bool Fields::visit(std::string_view, double&, Range);
template bool Fields::visit(std::string_view, std::array<double, 2>&, Range);
template bool Fields::visit(std::string_view, std::string&, Range);
template bool Fields::visit(std::string_view, Names&, Range);
template bool Fields::visit(std::string_view, Numbers&, Range);
template bool Fields::visit(std::string_view, Axes&, Range);
template bool Fields::visit(std::string_view, Padding&, Range);
template bool Fields::visit(std::string_view, Shape&, Range);
template bool Fields::visit(std::string_view, std::vector<Shape>&, Range);

}  // namespace lamina
