#include <lamina/framework/core/fail.h>
#include <lamina/serialization/byte_reader.h>
#include <lamina/serialization/onnx/external_data.h>

#include <algorithm>
#include <charconv>
#include <fstream>

namespace lamina::onnx {
namespace {

Index number_under(const std::map<std::string, std::string>& keys, const std::string& key, Index otherwise) {
    if (!keys.contains(key)) return otherwise;
    const std::string& text = keys.at(key);
    Index number = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
    if (error != std::errc{} || end != text.data() + text.size() || number < 0)
        fail("the {} of its external data is {:?}, which is not a number of bytes", key, text);
    return number;
}

bool lies_in(const Path& file, const Path& folder) {
    return !folder.empty() && std::ranges::mismatch(folder, file).in1 == folder.end();
}

}  // namespace

Path ExternalData::locate(const std::string& location) const {
    const Path relative = Path(location).lexically_normal();
    if (relative.empty() || relative.is_absolute() || *relative.begin() == ".." ||
        location.find('\0') != std::string::npos)
        fail("its data are said to lie in {:?}, but only files in the model's folder are read", location);

    std::error_code error;
    const Path folder = std::filesystem::absolute(model_, error).parent_path();
    Path file = std::filesystem::canonical(folder / relative, error);
    if (error) fail("cannot open its data in {:?}: {}; keep that file beside the model", location, error.message());
    // Caches of downloads link both the model and its data into one other folder.
    if (!lies_in(file, std::filesystem::canonical(folder, error)) &&
        file.parent_path() != std::filesystem::canonical(model_, error).parent_path())
        fail("its data in {:?} are linked to a file outside the model's folder; copy that file there", location);
    if (!std::filesystem::is_regular_file(file, error)) fail("its data in {:?} are not a regular file", location);
    return file;
}

Tensor ExternalData::read(const std::map<std::string, std::string>& keys, const Shape& shape, DataType type) {
    const std::string location = keys.contains("location") ? keys.at("location") : "";
    const Path file = locate(location);
    const Index bytes = shape.size() * size_of(type);
    const Index offset = number_under(keys, "offset", 0);
    if (const Index length = number_under(keys, "length", bytes); length != bytes)
        fail("its shape {} takes {} bytes, but its external data have {}", to_string(shape), bytes, length);

    Tensor& values = read_at_[{file, offset}];
    if (values.bytes() == bytes && values.type == type) return values.reshaped(shape);
    const Index stored = stored_size(file);
    bytes_read_[file] += bytes;
    if (offset > stored - bytes || bytes_read_[file] > stored)
        fail("{:?} is truncated: its {} bytes are fewer than the model takes from it; copy or download it again",
             location, stored);
    values = Tensor::uninitialized(shape, type);
    if (!std::ifstream(file, std::ios::binary).seekg(offset).read(static_cast<char*>(values.data), bytes))
        fail("cannot read {:?}: {}", location, system_reason());
    return values;
}

}  // namespace lamina::onnx
