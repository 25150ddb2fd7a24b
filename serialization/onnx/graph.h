#pragma once

#include <lamina/framework/tensor/tensor.h>

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

/// What an ONNX file holds, as plain values, so that only file.cpp sees protobuf.
namespace lamina::onnx {

using Integers = std::vector<Index>;

/// A tensor on the host.
struct Array {
    Tensor values;
    bool is_bool = false;  ///< Then the values are uint8.
};

/// `std::monostate` stands for the kinds that Lamina has no use for, such as graphs.
using Attribute = std::variant<std::monostate, Index, float, std::string, Integers, std::vector<float>,
                               std::vector<std::string>, Array>;

struct Node {
    std::string type;
    std::vector<std::string> inputs{};  ///< An empty name leaves out an optional one, here and in `outputs`.
    std::vector<std::string> outputs{};
    std::map<std::string, Attribute> attributes{};
    std::string name{};
    std::string domain{};  ///< Empty for ONNX's own operators.
};

/// A size, or a name such as "batch" for one that is open, or neither.
struct Dimension {
    std::optional<Index> size{};
    std::string name{};
};

/// An input or output of a graph.
struct Port {
    std::string name;
    std::optional<DataType> type = DataType::F32;  ///< Absent for text, sequences and whatever else is no `Array`.
    std::optional<std::vector<Dimension>> shape{};
    bool is_bool = false;
};

struct Graph {
    Index opset = 0;  ///< The version of ONNX's own operators.
    std::vector<Port> inputs{};
    std::vector<Port> outputs{};
    std::vector<Node> nodes{};  ///< Each after those that it reads.
    std::map<std::string, Array> initializers{};
    std::map<std::string, std::string> metadata{};
    std::string name = "network";
};

/// The type for one of ONNX's numbers, as the attribute "to" of Cast has them. Bool gives uint8.
std::optional<DataType> type_of_code(Index code);
Index code_of(DataType type);
inline constexpr Index bool_code = 9;

}  // namespace lamina::onnx
