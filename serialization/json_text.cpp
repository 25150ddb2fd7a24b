#include <lamina/framework/core/fail.h>
#include <lamina/serialization/json_text.h>

#include <nlohmann/json.hpp>

#include <algorithm>
#include <unordered_set>
#include <vector>

namespace lamina {
namespace {

/// The library's message, without its error code and position.
std::string_view reason_of(const Json::exception& error) {
    constexpr size_t max_length = 200;  // It quotes the last token, which may be huge.
    std::string_view reason = error.what();
    reason.remove_prefix(reason.find("] ") + 2);
    if (reason.starts_with("parse error")) reason.remove_prefix(reason.find(": ") + 2);
    return reason.substr(0, max_length);
}

/// The library's own builder keeps the last of duplicate keys, has no limit, and takes quadratic time over an object.
class StrictBuilder final : public Json::json_sax_t {
public:
    StrictBuilder(std::string_view text, Json& root) : text_(text), root_(root) {}

    bool null() override { return add(nullptr); }
    bool boolean(bool value) override { return add(value); }
    bool number_integer(std::int64_t value) override { return add(value); }
    bool number_unsigned(std::uint64_t value) override { return add(value); }
    bool number_float(double value, const std::string& /*text*/) override { return add(value); }
    bool string(std::string& value) override { return add(std::move(value)); }
    bool binary(Json::binary_t& /*value*/) override { return false; }
    bool start_object(size_t /*size*/) override { return open(Json::object()); }
    bool start_array(size_t /*size*/) override { return open(Json::array()); }
    bool end_object() override { return close(); }
    bool end_array() override { return close(); }

    bool key(std::string& name) override {
        members(*open_.back().value).emplace_back(name, nullptr);
        if (!open_.back().keys.insert(name).second) fail("{}: duplicate key; keep only one", path());
        return true;
    }

    bool parse_error(size_t position, const std::string& /*token*/, const Json::exception& error) override {
        fail("line {}: {}", 1 + std::ranges::count(text_.substr(0, position - 1), '\n'), reason_of(error));
    }

private:
    struct Container {
        Json* value;
        std::unordered_set<std::string> keys{};
    };

    static Json::object_t& members(Json& object) { return object.get_ref<Json::object_t&>(); }

    Json& next_place() {
        if (open_.empty()) return root_;
        Json& parent = *open_.back().value;
        return parent.is_array() ? parent.emplace_back() : members(parent).back().second;
    }

    bool add(Json value) {
        next_place() = std::move(value);
        return true;
    }

    bool open(Json container) {
        if (open_.size() == max_json_depth) fail("lists and objects are nested more than {} deep", max_json_depth);
        open_.push_back({.value = &(next_place() = std::move(container))});
        return true;
    }

    bool close() {
        open_.pop_back();
        return true;
    }

    /// Of the value being read, such as "layers[2].units".
    [[nodiscard]] std::string path() const {
        std::string path;
        for (const Container& container : open_) {
            if (container.value->is_array())
                path += fmt::format("[{}]", container.value->size() - 1);
            else
                path += (path.empty() ? "" : ".") + members(*container.value).back().first;
        }
        return path;
    }

    std::string_view text_;
    Json& root_;
    std::vector<Container> open_;
};

std::string laid_out(const Json& json, size_t depth) {
    if (!json.is_structured() || json.empty()) return print_JSON(json);
    const bool has_lines = depth < 2 && json.size() > 1;
    const auto line_at = [&](size_t level) { return has_lines ? '\n' + std::string(2 * level, ' ') : ""; };
    std::string text;
    for (const auto& member : json.items()) {
        if (!text.empty()) text += has_lines ? "," : ", ";
        text += line_at(depth + 1) + (json.is_object() ? print_JSON(member.key()) + ": " : "");
        text += laid_out(member.value(), depth + 1);
    }
    return json.is_object() ? '{' + text + line_at(depth) + '}' : '[' + text + line_at(depth) + ']';
}

}  // namespace

Json parse_JSON(std::string_view text) {
    // The parser would take a zero byte for the end.
    if (text.find('\0') != std::string_view::npos) fail("this is not JSON text in UTF-8");
    Json json;
    StrictBuilder builder(text, json);
    if (!Json::sax_parse(text, &builder)) fail("this is not JSON text");
    return json;
}

bool is_utf8(const std::string& text) {
    const Json json = text;
    return json.dump(-1, ' ', false, Json::error_handler_t::ignore) ==
           json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

std::string print_JSON(const Json& json) {
    try {
        return json.dump();
    } catch (const Json::type_error& error) {
        fail("a name is not UTF-8: {}", reason_of(error));
    }
}

std::string print_for_editing(const Json& json) { return laid_out(json, 0) + '\n'; }

}  // namespace lamina
