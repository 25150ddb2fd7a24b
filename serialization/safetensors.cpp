// The format: a 64-bit length, a JSON header of that length, then the tensors' bytes without gaps.

#include <lamina/framework/core/fail.h>
#include <lamina/serialization/atomic_file.h>
#include <lamina/serialization/byte_reader.h>
#include <lamina/serialization/float8.h>
#include <lamina/serialization/json_text.h>
#include <lamina/serialization/safetensors.h>

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <array>
#include <limits>

namespace lamina {
namespace {

constexpr Index length_bytes = 8;
constexpr size_t max_header_bytes = 100'000'000;
constexpr const char* metadata_key = "__metadata__";

/// In the order of DataType.
constexpr std::array type_names{"F64", "F32", "F16", "BF16", "I64", "I32", "I16", "I8", "U64", "U32", "U16", "U8"};

struct Entry {
    std::string name;
    DataType type;
    Shape shape;
    Index begin;
    Index end;
    const Float8Format* float8;  ///< If so, `type` is that of its bytes.
};

DataType read_type(const Json& name) {
    if (name == "BOOL") return DataType::U8;
    for (size_t type = 0; type < type_names.size(); ++type)
        if (name == type_names.at(type)) return static_cast<DataType>(type);
    fail("the dtype {} is not supported; the types are {}, BOOL and floats of 8 bits", name.dump(),
         fmt::join(type_names, ", "));
}

const Json& member(const Json& entry, const char* key) {
    if (!entry.contains(key)) fail("'{}' is missing", key);
    return entry[key];
}

std::vector<Index> read_sizes(const Json& entry, const char* key) {
    const auto is_size = [](const Json& value) {
        return value.is_number_unsigned() && value.get<std::uint64_t>() <= std::numeric_limits<Index>::max();
    };
    const Json& list = member(entry, key);
    if (!list.is_array() || !std::ranges::all_of(list, is_size)) fail("'{}' is not a list of sizes", key);
    return list.get<std::vector<Index>>();
}

Entry read_entry(const std::string& name, const Json& entry) {
    const Json& dtype = member(entry, "dtype");
    const Float8Format* const float8 = dtype.is_string() ? Float8Format::named(dtype.get<std::string>()) : nullptr;
    const DataType type = float8 ? DataType::U8 : read_type(dtype);
    const Shape shape(read_sizes(entry, "shape"));
    const std::vector<Index> offsets = read_sizes(entry, "data_offsets");
    if (offsets.size() != 2) fail("'data_offsets' must hold a start and an end");
    const Index bytes = shape.size() * size_of(type);
    if (offsets[1] - offsets[0] != bytes)
        fail("{} of shape {} takes {} bytes, but its offsets span {}", to_string(type), to_string(shape), bytes,
             offsets[1] - offsets[0]);
    return {.name = name, .type = type, .shape = shape, .begin = offsets[0], .end = offsets[1], .float8 = float8};
}

std::map<std::string, std::string> read_metadata(const Json& metadata) {
    if (metadata.is_null()) return {};
    const auto is_string = [](const Json& value) { return value.is_string(); };
    if (!metadata.is_object() || !std::ranges::all_of(metadata, is_string))
        fail("'{}' must be an object of strings", metadata_key);
    return metadata.get<std::map<std::string, std::string>>();
}

Json read_header(ByteReader& file) {
    const std::uint64_t length = file.read_unsigned(length_bytes, std::endian::little, "the header's length");
    if (length > max_header_bytes)
        fail("this is not a safetensors file: its header would exceed the limit of {} bytes", max_header_bytes);
    const std::string text = file.read(static_cast<Index>(length), "the header");
    if (!text.starts_with('{')) fail("this is not a safetensors file: its header is not a JSON object");
    return within("the header is damaged", [&] { return parse_JSON(text); });
}

NamedTensors read_tensors(ByteReader& file, std::vector<Entry> entries) {
    std::ranges::stable_sort(entries, {}, [](const Entry& entry) { return std::pair(entry.begin, entry.end); });
    NamedTensors tensors;
    Index position = 0;
    for (const Entry& entry : entries) {
        const std::string what = fmt::format("tensor '{}'", entry.name);
        if (entry.begin < position) fail("{} overlaps the one before it", what);
        if (entry.begin > position) fail("{} leaves a gap before it", what);
        const Tensor stored = file.read_tensor(entry.shape, entry.type, std::endian::little, what);
        tensors.push_back({entry.name, entry.float8 ? entry.float8->widened(stored) : stored});
        position = entry.end;
    }
    file.expect_end();
    return tensors;
}

std::string header_of(const Safetensors& contents) {
    Json header = Json::object();
    if (!contents.metadata.empty()) header[metadata_key] = contents.metadata;
    Index position = 0;
    for (const auto& [name, tensor] : contents.tensors) {
        if (name == metadata_key || header.contains(name)) fail("the tensor name '{}' is taken; choose another", name);
        header[name] = {{"dtype", type_names.at(static_cast<size_t>(tensor.type))},
                        {"shape", std::vector(tensor.shape.begin(), tensor.shape.end())},
                        {"data_offsets", {position, position + tensor.bytes()}}};
        position += tensor.bytes();
    }
    std::string text = print_JSON(header);
    text.resize(static_cast<size_t>(round_up(std::ssize(text), length_bytes)), ' ');  // Aligns the data.
    if (text.size() > max_header_bytes) fail("the header would exceed the limit of {} bytes", max_header_bytes);
    return text;
}

}  // namespace

bool holds_safetensors(const Path& path) {
    if (extension_of(path) == ".safetensors") return true;
    if (stored_size(path) < length_bytes) return false;
    return within(path.string(), [&] {
        // The first bytes of any text make a far larger number.
        return ByteReader::open(path).read_unsigned(length_bytes, std::endian::little, "the start") <= max_header_bytes;
    });
}

Safetensors read_safetensors(const Path& path) {
    return within(path.string(), [&] {
        ByteReader file = ByteReader::open(path);
        const Json header = read_header(file);
        Safetensors contents;
        std::vector<Entry> entries;
        for (const auto& item : header.items()) {
            if (item.key() == metadata_key)
                contents.metadata = read_metadata(item.value());
            else
                entries.push_back(
                    within("tensor '" + item.key() + "'", [&] { return read_entry(item.key(), item.value()); }));
        }
        contents.tensors = read_tensors(file, std::move(entries));
        return contents;
    });
}

std::map<std::string, std::string> read_safetensors_metadata(const Path& path) {
    return within(path.string(), [&] {
        ByteReader file = ByteReader::open(path);
        return read_metadata(read_header(file).value(metadata_key, Json()));
    });
}

void write_safetensors(const Path& path, const Safetensors& contents) {
    write_atomically(path, [&](const ByteWriter& file) {
        const std::string header = header_of(contents);
        file.write_little_endian(header.size(), length_bytes);
        file.write(header);
        for (const NamedTensor& named : contents.tensors) file.write(named.tensor);
    });
}

}  // namespace lamina
