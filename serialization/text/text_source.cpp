#include <lamina/framework/core/fail.h>
#include <lamina/serialization/text/text_source.h>
#include <lamina/serialization/text/token_source.h>

#include <nlohmann/json.hpp>

namespace lamina {
namespace {

constexpr Index default_most_ids = 20'000;

const TextEncoding* stored_text(const Blueprint& blueprint) {
    return blueprint.preprocessing && blueprint.preprocessing->text ? &*blueprint.preprocessing->text : nullptr;
}

bool sets(const Blueprint& blueprint, const char* key) {
    return blueprint.data_settings() && blueprint.data_settings()->contains(key);
}

/// How many ids the description's embedding has room for; 0 if it leaves that to the data.
Index embedded_ids(const Blueprint& blueprint) {
    if (!blueprint.description || !blueprint.description->contains("layers")) return 0;
    for (const Json& layer : blueprint.description->at("layers"))
        if (layer.contains("vocabulary") && layer["vocabulary"].is_number_integer()) return layer["vocabulary"];
    return 0;
}

/// The description's "data" block, and then the options.
void read_settings(TextRequest& request) {
    const Json empty = Json::object();
    const Json* const block = request.blueprint.data_settings();
    Fields fields = Fields::reading(block ? *block : empty, "data");
    TextSettings settings{.column = request.column, .target = request.target, .most_ids = request.most_ids};
    settings.fields(fields);
    fields.finish();

    const TextOptions& given = request.options.text;
    request.column = given.column.empty() ? settings.column : given.column;
    const TokenUnit usual = request.column.empty() ? TokenUnit::Character : TokenUnit::Word;
    if (!sets(request.blueprint, "tokens")) settings.unit = request.stored ? request.stored->vocabulary.unit() : usual;
    request.unit = given.tokens.value_or(settings.unit);
    request.length = given.length > 0 ? given.length : settings.length;
    request.most_ids = given.vocabulary_size > 0 ? given.vocabulary_size : settings.most_ids;
    request.target = settings.target;
    if (!request.options.table.target.empty()) request.target = request.options.table.target.front();
}

void check_options(const TextRequest& request) {
    TableOptions others = request.options.table;
    others.target.clear();
    others.decimal = TableOptions::Decimal::Auto;
    if (others.task == TableOptions::Task::Classification) others.task = TableOptions::Task::Auto;
    if (const Json set = others.to_JSON(); !set.empty()) fail("text has no use for --{}", set.begin().key());
    if (request.options.table.target.size() > 1) fail("texts are classified by one --target");
    if (!request.options.labels.empty()) fail("text holds its own targets; leave out --labels");
    if (request.column.empty() && !request.target.empty()) fail("name the table's column of text with --text");

    if (!request.stored && (request.blueprint.preprocessing || request.options.targets == Targets::Ignored))
        fail("the model was not trained on text, so it has no vocabulary; give it data of the kind it knows");
    if (request.stored && request.unit != request.stored->vocabulary.unit())
        fail("the model reads {}s, not {}s; train a new one", to_string(request.stored->vocabulary.unit()),
             to_string(request.unit));
}

TextRequest request_for(const std::string& name, const Blueprint& blueprint, const DataOptions& options) {
    const Index room = embedded_ids(blueprint);
    TextRequest request{.name = name,
                        .blueprint = blueprint,
                        .options = options,
                        .most_ids = room > 0 ? room : default_most_ids,
                        .stored = stored_text(blueprint)};
    if (request.stored)
        std::tie(request.column, request.target) = std::tie(request.stored->column, request.stored->target);
    within(blueprint.origin, [&] { read_settings(request); });
    check_options(request);

    if (const std::optional<Shape> shape = blueprint.input_shape()) {
        if (shape->rank() != 1 || (request.length > 0 && request.length != shape->size()))
            fail(R"(the network's input is shaped {}, which text cannot fill{}; make it "auto")", to_string(*shape),
                 request.length > 0 ? fmt::format(" at a length of {}", request.length) : "");
        request.length = shape->size();
    }
    return request;
}

}  // namespace

void TextSettings::fields(Fields& fields) {
    fields.optional("text", column);
    fields.optional("target", target);
    fields.choice("tokens", unit, {"character", "word"});
    fields.optional("length", length, positive_count);
    fields.optional("vocabulary_size", most_ids, {.low = 2, .high = max_elements});
}

bool is_text(const Path& path, const Blueprint& blueprint, const DataOptions& options) {
    const std::string extension = extension_of(extension_of(path) == ".gz" ? path.stem() : path);
    if (extension == ".npy" || extension == ".npz" || extension == ".safetensors") return false;
    if (stored_text(blueprint) || options.text != TextOptions{} || sets(blueprint, "text") || sets(blueprint, "tokens"))
        return true;
    const bool names_column = !options.table.target.empty() || sets(blueprint, "target");
    return (extension == ".txt" || extension == ".md") && !names_column && !blueprint.preprocessing;
}

std::unique_ptr<DataSource> open_text(ByteReader bytes, const std::string& name, const Blueprint& blueprint,
                                      const DataOptions& options) {
    return within(name, [&] {
        const TextRequest request = request_for(name, blueprint, options);
        return (request.column.empty() ? open_plain_text : open_text_column)(std::move(bytes), request);
    });
}

}  // namespace lamina
