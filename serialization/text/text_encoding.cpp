#include <lamina/framework/core/fail.h>
#include <lamina/serialization/text/text_encoding.h>

#include <nlohmann/json.hpp>

namespace lamina {
namespace {

struct Stored {
    TokenUnit unit = TokenUnit::Character;
    Names tokens{};
    std::string column{};
    std::string target{};

    void list_fields(Fields fields) {
        fields.choice("tokens", unit, {"character", "word"});
        fields.optional("column", column);
        fields.optional("target", target);
        fields.required("vocabulary", tokens);
        fields.finish();
    }
};

}  // namespace

TextEncoding TextEncoding::from_JSON(const Json& json) {
    Stored stored;
    stored.list_fields(Fields::reading(json, "text"));
    return {within("text.vocabulary", [&] { return Vocabulary(stored.unit, stored.tokens); }), stored.column,
            stored.target};
}

Json TextEncoding::to_JSON() const {
    Stored stored{vocabulary.unit(), {}, column, target};
    stored.tokens.assign(vocabulary.tokens().begin(), vocabulary.tokens().end());
    Json json = Json::object();
    stored.list_fields(Fields::writing(json, "text"));
    return json;
}

}  // namespace lamina
