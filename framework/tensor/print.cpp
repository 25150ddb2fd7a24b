#include <lamina/framework/core/fail.h>
#include <lamina/framework/tensor/print.h>

#include <fmt/ranges.h>

#include <ostream>

namespace lamina {
namespace {

std::string number_in(const TensorView& scalar) {
    if (scalar.type == DataType::F64) return fmt::to_string(scalar.to_vector<double>().front());
    if (is_floating(scalar.type)) return fmt::to_string(scalar.to_vector<float>().front());
    if (scalar.type == DataType::U64) return fmt::to_string(scalar.to_vector<std::uint64_t>().front());
    return fmt::to_string(scalar.to_vector<std::int64_t>().front());
}

std::string nested(const TensorView& tensor, Index edge, size_t depth) {
    if (tensor.shape.rank() == 0) return number_in(tensor);

    const Index count = tensor.shape[0];
    std::vector<std::string> entries;
    for (Index i = 0; i < count; ++i) {
        if (i == edge && count - edge > edge) {
            entries.emplace_back("...");
            i = count - edge;
        }
        entries.push_back(nested(tensor.slice(i, 1).reshaped(tensor.shape.without_first()), edge, depth + 1));
    }
    const std::string separator = tensor.shape.rank() == 1 ? ", " : ",\n" + std::string(depth + 1, ' ');
    return fmt::format("[{}]", fmt::join(entries, separator));
}

}  // namespace

std::string summary_of(const TensorView& tensor) {
    return fmt::format("{} {} on {}, {}, strides [{}], {} bytes, {} NaN", to_string(tensor.type),
                       to_string(tensor.shape), to_string(tensor.device), to_string(tensor.layout),
                       fmt::join(tensor.strides(), ", "), tensor.bytes(),
                       tensor.propagates_nan ? "propagates" : "ignores");
}

std::string values_of(const TensorView& tensor, Index edge) {
    if (edge < 1) fail("at least one entry must be shown at each end, not {}", edge);
    return nested(tensor, edge, 0);
}

std::ostream& operator<<(std::ostream& stream, const TensorView& tensor) {
    return stream << summary_of(tensor) << '\n' << values_of(tensor);
}

}  // namespace lamina
