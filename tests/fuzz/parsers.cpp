#include "parsers.h"

#include <lamina/framework/core/error.h>
#include <lamina/framework/core/parallel.h>
#include <lamina/framework/data/split.h>
#include <lamina/serialization/idx.h>
#include <lamina/serialization/images/orientation.h>
#include <lamina/serialization/images/read_picture.h>
#include <lamina/serialization/json_text.h>
#include <lamina/serialization/npy.h>
#include <lamina/serialization/onnx/import.h>
#include <lamina/serialization/predictions.h>
#include <lamina/serialization/safetensors.h>
#include <lamina/serialization/table/csv_file.h>
#include <lamina/serialization/table/table_source.h>
#include <lamina/serialization/text/text_source.h>

#include "support/temporary_folder.h"

#include <nlohmann/json.hpp>
#include <zlib.h>

#include <bit>
#include <map>

namespace lamina::test {
namespace {

constexpr Execution on_cpu{.device = Device::Cpu, .threads = 1};

Path file_of(std::string_view bytes) {
    static const TemporaryFolder folder;
    return folder.write("input", bytes);
}

void require(bool condition, const char* expectation) {
    if (!condition) throw std::logic_error(expectation);
}

/// For steps that must not refuse what earlier ones accepted.
template <class Step>
auto must(const Step& step) {
    try {
        return step();
    } catch (const Error& error) {
        throw std::logic_error(error.what());
    }
}

/// Fitted to the first half of the samples.
Model default_model(const DataSource& source) {
    Json description = source.default_description();
    for (Json& layer : description["layers"])
        if (layer.contains("units") && layer["units"].is_number()) layer["units"] = 1;  // Only to save time.
    const Blueprint blueprint = must([&] { return Blueprint::from_JSON(description); });
    return fit_model(blueprint, source, in_order(divide_up(source.size(), 2)), on_cpu);
}

void read_in_small_chunks(std::string_view text) {
    const CsvRequest request{.columns = {{"y"}}};
    const Table whole = CsvFile(ByteReader::over(text), {"y"}).read(request);
    const Table cut = must([&] { return CsvFile(ByteReader::over(text), {"y"}).read(request, 16); });
    require(cut.rows() == whole.rows() && cut.columns[0].categories == whole.columns[0].categories, "the same rows");
    const auto bits_of = [](const float* cell) { return std::bit_cast<std::uint32_t>(*cell); };
    for (Index row = 0; row < whole.rows(); ++row)
        require(bits_of(cut.row(row)) == bits_of(whole.row(row)) && cut.line(row) == whole.line(row), "the same cells");
}

/// The target is y. The first line holds the options, as a description's "data" block has them.
void parse_table(std::string_view bytes) {
    const std::string_view first_line = bytes.substr(0, bytes.find('\n'));
    TableOptions options;
    if (first_line.starts_with('{')) {
        const Json block = parse_JSON(first_line);
        options = options.over(&block);
        bytes.remove_prefix(first_line.size());
    }
    if (options.target.empty()) options.target = "y";
    read_in_small_chunks(bytes);

    const auto table = open_table(ByteReader::over(bytes), "table", {}, {.warn = nullptr, .table = options});
    Model model = default_model(*table);
    std::optional<TableEncoding>& encoding = model.preprocessing.value().table;
    encoding = must([&] { return TableEncoding::from_JSON(parse_JSON(print_JSON(encoding.value().to_JSON()))); });
    std::ignore = table->sample_classes();
    std::ignore = table->take_dataset(model);
    std::ignore = open_table(ByteReader::over(bytes), "table", Blueprint::of(model),
                             {.targets = Targets::Ignored, .warn = nullptr})
                      ->dataset(model);
}

/// The file's length chooses the tokens. A text that starts with "x,y" is a table, whose column x is classified.
void parse_text(std::string_view bytes) {
    DataOptions options{.warn = nullptr,
                        .text = {.tokens = bytes.size() % 2 == 0 ? TokenUnit::Word : TokenUnit::Character}};
    if (bytes.starts_with("x,y")) std::tie(options.text.column, options.table.target) = std::pair("x", Names("y"));
    const auto text = open_text(ByteReader::over(bytes), "text", {}, options);
    Model model = default_model(*text);
    std::optional<TextEncoding>& encoding = model.preprocessing.value().text;
    encoding = must([&] { return TextEncoding::from_JSON(parse_JSON(print_JSON(encoding.value().to_JSON()))); });
    std::ignore = must([&] { return text->dataset(model); });

    const Vocabulary& vocabulary = encoding.value().vocabulary;
    for (std::int32_t id = 1; id < vocabulary.size(); ++id)
        require(must([&] { return vocabulary.encode(vocabulary.decode({&id, 1})); }) == std::vector{id},
                "the same token");
}

void parse_description(std::string_view bytes) {
    const Model model = Blueprint::from_JSON(parse_JSON(bytes)).build(on_cpu);
    const Json written = Blueprint::of(model).to_JSON();
    std::ignore = must([&] { return Blueprint::from_JSON(parse_JSON(print_for_editing(written))); });
}

/// What a trained model says of its table, for a network that suits it.
void parse_preprocessing(std::string_view bytes) {
    Blueprint blueprint = Blueprint::from_JSON(parse_JSON(
        R"({"inputs": {"x": "auto"}, "layers": [{"type": "flatten"}, {"type": "dense", "units": "auto"}]})"));
    blueprint.preprocessing = Preprocessing::from_JSON(parse_JSON(bytes), "x");
    if (!blueprint.preprocessing->table) return;
    const TableEncoding& encoding = *blueprint.preprocessing->table;
    const Model model =
        blueprint.build(on_cpu, {.inputs = {encoding.input_shape()}, .outputs = encoding.output_width(0)});
    const auto table = open_table(ByteReader::over("a,b,y\n1,red,0\n,blue,1\n3,,1\n4,red,0\n"), "table",
                                  Blueprint::of(model), {.warn = nullptr});
    const Dataset data = table->dataset(model);
    const Tensor outputs = Tensor::zeros(model.network.output_shape().batched(data.size()));
    std::ignore = in_target_units(model, outputs);
    write_predictions("/dev/null", model, outputs, table.get());
}

void parse_npy(std::string_view bytes) {
    ByteReader reader = ByteReader::over(bytes);
    std::ignore = read_npy(reader);
}

/// So that mutations get past libpng's checks, and reach our code.
std::string with_png_checksums(std::string file) {
    const auto* bytes = reinterpret_cast<const Bytef*>(file.data());
    for (size_t start = 8; file.starts_with("\x89PNG") && start + 12 <= file.size();) {
        size_t length = 0;
        for (size_t i = 0; i < 4; ++i) length = length << 8U | bytes[start + i];
        if (start + 12 + length > file.size()) break;
        const uLong sum = crc32_z(0, bytes + start + 4, length + 4);
        for (size_t i = 0; i < 4; ++i) file[start + 8 + length + i] = static_cast<char>(sum >> (24 - 8 * i));
        start += 12 + length;
    }
    return file;
}

/// The file's length chooses the size at which it is read.
void parse_picture(std::string_view bytes) {
    const Index choice = std::ssize(bytes);
    const Shape shape{1 + choice % 23, 1 + choice % 7, choice % 2 == 0 ? 1 : 3};
    const Picture picture =
        picture_from(with_png_checksums(std::string(bytes)), shape, choice % 3 == 0 ? Framing::Stretch : Framing::Crop);
    must([&] { picture.check(); });
    require(Shape{picture.height, picture.width, picture.channels} == shape, "the size asked for");
}

void parse_onnx(std::string_view bytes) { std::ignore = import_onnx(file_of(bytes)).build(on_cpu); }
void parse_exif(std::string_view bytes) { std::ignore = Orientation::of_exif(bytes); }
void parse_idx(std::string_view bytes) { std::ignore = read_idx(file_of(bytes)); }
void parse_safetensors(std::string_view bytes) { std::ignore = read_safetensors(file_of(bytes)); }

}  // namespace

bool is_accepted(const std::string& parser, std::string_view bytes) {
    static const std::map<std::string, void (*)(std::string_view)> parsers{{"description", parse_description},
                                                                           {"exif", parse_exif},
                                                                           {"idx", parse_idx},
                                                                           {"onnx", parse_onnx},
                                                                           {"picture", parse_picture},
                                                                           {"npy", parse_npy},
                                                                           {"preprocessing", parse_preprocessing},
                                                                           {"safetensors", parse_safetensors},
                                                                           {"table", parse_table},
                                                                           {"text", parse_text}};
    const ThreadCount one_thread(1);
    try {
        parsers.at(parser)(bytes);
        return true;
    } catch (const Error&) {
        return false;
    }
}

}  // namespace lamina::test
