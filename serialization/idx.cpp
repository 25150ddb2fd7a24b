// The format: two zero bytes, a type, a rank, a 32-bit extent for each axis, then the values. All is big-endian.

#include <lamina/framework/core/fail.h>
#include <lamina/serialization/byte_reader.h>
#include <lamina/serialization/idx.h>

#include <vector>

namespace lamina {
namespace {

DataType read_type(ByteReader& file) {
    switch (file.read_unsigned(3, std::endian::big, "the header")) {
        case 0x08: return DataType::U8;
        case 0x09: return DataType::I8;
        case 0x0B: return DataType::I16;
        case 0x0C: return DataType::I32;
        case 0x0D: return DataType::F32;
        case 0x0E: return DataType::F64;
        default:
            fail("this is not an IDX file; data may also be .csv, .txt, .npy, .npz or .safetensors, and labels .npy");
    }
}

}  // namespace

Tensor read_idx(const Path& path) {
    return within(path.string(), [&] {
        ByteReader file = ByteReader::open_gzip(path);
        const DataType type = read_type(file);
        std::vector<Index> extents(file.read_unsigned(1, std::endian::big, "the header"));
        for (Index& extent : extents)
            extent = static_cast<Index>(file.read_unsigned(4, std::endian::big, "the header"));
        const Shape shape(extents);
        Tensor values = file.read_tensor(shape, type, std::endian::big, "an array of shape " + to_string(shape));
        file.expect_end();
        return values;
    });
}

}  // namespace lamina
