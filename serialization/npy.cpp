// The format: a signature, a version, a length, then a header of that length, then the values. The header is a Python
// dictionary: {'descr': '<f4', 'fortran_order': False, 'shape': (3, 4), }

#include <lamina/framework/core/fail.h>
#include <lamina/serialization/atomic_file.h>
#include <lamina/serialization/byte_reader.h>
#include <lamina/serialization/npy.h>

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <numeric>
#include <vector>

namespace lamina {
namespace {

constexpr std::string_view signature = "\x93NUMPY";
constexpr std::uint64_t max_header_bytes = 65'535;
constexpr Index data_alignment = 64;

/// In the order of DataType.
constexpr std::array<std::string_view, 12> type_codes{"f8", "f4", "f2", "",   "i8", "i4",
                                                      "i2", "i1", "u8", "u4", "u2", "u1"};

struct Header {
    DataType type;
    std::endian order;
    bool fortran_order;
    std::vector<Index> extents;
};

[[noreturn]] void fail_unreadable(std::string_view key) { fail("the NumPy header has no readable '{}'", key); }

std::string_view skip(std::string_view text, std::string_view characters) {
    return text.substr(std::min(text.find_first_not_of(characters), text.size()));
}

/// The header from the value of `key` on.
std::string_view value_of(std::string_view header, std::string_view key) {
    const size_t found = header.find(fmt::format("'{}'", key));
    if (found == std::string_view::npos) fail_unreadable(key);
    return skip(header.substr(found + key.size() + 2), ": ");
}

/// Such as "<f4": the byte order, the kind of number and its bytes.
std::string_view parse_descriptor(std::string_view value) {
    if (value.starts_with('[')) fail("structured arrays are not supported; save a plain array of numbers");
    const size_t end = value.find('\'', 1);
    if (!value.starts_with('\'') || end == std::string_view::npos || end < 3) fail_unreadable("descr");
    return value.substr(1, end - 1);
}

DataType type_of(std::string_view code) {
    if (code == "b1") return DataType::I8;
    if (code.starts_with('O'))
        fail("the array holds Python objects, which only Python can read; save it after .astype('float32')");
    const auto* const found = std::ranges::find(type_codes, code);
    if (found == type_codes.end()) fail("the NumPy type '{}' is not supported; save integers or floats", code);
    return static_cast<DataType>(found - type_codes.begin());
}

bool parse_fortran_order(std::string_view value) {
    if (!value.starts_with("True") && !value.starts_with("False")) fail_unreadable("fortran_order");
    return value.starts_with("True");
}

std::vector<Index> parse_extents(std::string_view value) {
    if (!value.starts_with('(')) fail_unreadable("shape");
    std::vector<Index> extents;
    for (value = skip(value, "( "); !value.starts_with(')'); value = skip(value, "L, ")) {  // Python 2 wrote 3L.
        const auto [end, error] = std::from_chars(value.data(), value.data() + value.size(), extents.emplace_back());
        if (error != std::errc{}) fail_unreadable("shape");
        value.remove_prefix(static_cast<size_t>(end - value.data()));
    }
    return extents;
}

Header read_header(ByteReader& file) {
    if (file.read(signature.size(), "the header") != signature) fail("this is not a NumPy .npy file");
    const std::uint64_t version = file.read_unsigned(2, std::endian::little, "the header");
    if (version < 1 || version > 3) fail("only versions 1.0, 2.0 and 3.0 of the .npy format are supported");
    const std::uint64_t length = file.read_unsigned(version == 1 ? 2 : 4, std::endian::little, "the header");
    if (length > max_header_bytes) fail("the NumPy header exceeds the limit of {} bytes", max_header_bytes);

    std::string text = file.read(static_cast<Index>(length), "the header");
    std::ranges::replace(text, '"', '\'');
    const std::string_view descriptor = parse_descriptor(value_of(text, "descr"));
    return {.type = type_of(descriptor.substr(1)),
            .order = descriptor.starts_with('>') ? std::endian::big : std::endian::little,
            .fortran_order = parse_fortran_order(value_of(text, "fortran_order")),
            .extents = parse_extents(value_of(text, "shape"))};
}

Tensor with_axes_reversed(const TensorView& tensor) {
    std::vector<size_t> axes(tensor.shape.rank());
    std::iota(axes.rbegin(), axes.rend(), 0);
    return permuted(tensor, axes);
}

std::string header_of(const TensorView& tensor) {
    std::string text = fmt::format("{{'descr': '<{}', 'fortran_order': False, 'shape': ({}{}), }}",
                                   type_codes.at(static_cast<size_t>(tensor.type)), fmt::join(tensor.shape, ", "),
                                   tensor.shape.rank() == 1 ? "," : "");
    const Index bytes = std::ssize(signature) + 4 + std::ssize(text) + 1;  // With the version, length and newline.
    text.append(static_cast<size_t>(round_up(bytes, data_alignment) - bytes), ' ');
    return text + '\n';
}

}  // namespace

Tensor read_npy(const Path& path) {
    return within(path.string(), [&] {
        ByteReader file = ByteReader::open(path);
        return read_npy(file);
    });
}

Tensor read_npy(ByteReader& file) {
    Header header = read_header(file);
    const std::string what = "an array of shape " + to_string(Shape(header.extents));
    if (header.fortran_order) std::ranges::reverse(header.extents);
    const Tensor values = file.read_tensor(Shape(header.extents), header.type, header.order, what);
    file.expect_end();
    return header.fortran_order ? with_axes_reversed(values) : values;
}

void write_npy(const Path& path, const TensorView& tensor) {
    const Tensor values = tensor.type == DataType::BF16 ? Tensor::copy_of(tensor, DataType::F32) : Tensor(tensor, {});
    const std::string header = header_of(values);
    write_atomically(path, [&](const ByteWriter& file) {
        file.write(signature);
        file.write_little_endian(1, 2);  // Version 1.0.
        file.write_little_endian(header.size(), 2);
        file.write(header);
        file.write(values);
    });
}

}  // namespace lamina
