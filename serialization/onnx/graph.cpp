#include <lamina/serialization/onnx/graph.h>

#include <algorithm>
#include <array>

namespace lamina::onnx {
namespace {

/// In the order of `DataType`.
constexpr std::array<Index, 12> codes{11, 1, 10, 16, 7, 6, 5, 3, 13, 12, 4, 2};

}  // namespace

std::optional<DataType> type_of_code(Index code) {
    if (code == bool_code) return DataType::U8;
    const auto* const found = std::ranges::find(codes, code);
    if (found == codes.end()) return std::nullopt;
    return static_cast<DataType>(found - codes.begin());
}

Index code_of(DataType type) { return codes.at(static_cast<size_t>(type)); }

}  // namespace lamina::onnx
