#include <lamina/framework/tensor/data_type.h>

#include <array>

namespace lamina {

std::string_view to_string(DataType type) {
    return std::array{"float64", "float32", "float16", "bfloat16", "int64",  "int32",
                      "int16",   "int8",    "uint64",  "uint32",   "uint16", "uint8"}
        .at(static_cast<size_t>(type));
}

}  // namespace lamina
