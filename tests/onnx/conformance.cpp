// ONNX's published cases, read from where they are installed.

#include <lamina/framework/workspace/forward_propagation.h>
#include <lamina/serialization/onnx/file.h>
#include <lamina/serialization/onnx/import/network.h>
#include <lamina/serialization/onnx/import/translation.h>

#include "support/catch.h"
#include "support/device.h"

#include <algorithm>
#include <cmath>
#include <set>

namespace lamina::test {
namespace {

using namespace onnx::importing;

struct PublishedCase {
    onnx::Graph graph;
    std::vector<onnx::Array> inputs{};
    std::vector<onnx::Array> outputs{};

    /// With all but the first `count` inputs as constants, since layers hold their weights and sizes.
    [[nodiscard]] onnx::Graph with_inputs(size_t count) const {
        onnx::Graph bound = graph;
        for (size_t i = count; i < inputs.size(); ++i) bound.initializers[graph.inputs[i].name] = inputs[i];
        bound.inputs.resize(count);
        return bound;
    }

    /// Recurrent operators have their batch just before the last axis, unless they say otherwise.
    [[nodiscard]] Tensor with_batch_first(const Tensor& values) const {
        const onnx::Node& node = graph.nodes.front();
        const size_t rank = values.shape.rank();
        if (!node.attributes.contains("hidden_size") || node.attributes.contains("layout") || rank < 3) return values;
        return permuted(values, moving(rank, rank - 2, 0));
    }
};

/// Within the tolerance of ONNX's own runner.
void check_output(const TensorView& actual, const TensorView& expected) {
    const std::vector<double> found = actual.to_vector<double>();
    const std::vector<double> wanted = expected.to_vector<double>();
    const auto agree = [](double a, double b) {
        return a == b || (std::isnan(a) && std::isnan(b)) || std::abs(a - b) <= 1e-7 + 1e-3 * std::abs(b);
    };
    const auto [a, b] = std::ranges::mismatch(found, wanted, agree);
    INFO((a != found.end() && b != wanted.end() ? fmt::format("{} instead of {}", *a, *b) : "another size"));
    CHECK((a == found.end() && b == wanted.end()));
}

onnx::Integers without_ones(const Shape& shape) {
    onnx::Integers extents(shape.begin(), shape.end());
    std::erase(extents, 1);
    return extents;
}

void run_as_network(const PublishedCase& test, size_t count) {
    const Model model = blueprint_of(test.with_inputs(count)).build({.device = Device::Cpu, .threads = 1});
    std::vector<Tensor> tensors;
    for (const Graph::Input& input : model.network.graph().inputs()) {
        const Tensor values = test.with_batch_first(test.inputs[tensors.size()].values);
        tensors.push_back(values.reshaped(input.shape.batched(values.size() / input.shape.size())));
    }
    ForwardPropagation forward(model.network);
    CHECK_NOTHROW(forward.propagate(std::vector<TensorView>(tensors.begin(), tensors.end())));
    for (size_t i = 0; i < test.outputs.size(); ++i) {
        const Tensor expected = test.with_batch_first(test.outputs[i].values);
        CHECK(without_ones(forward.output(i).shape) == without_ones(expected.shape));
        check_output(forward.output(i), expected);
    }
}

void run_on_constants(const PublishedCase& test) {
    Builder builder(1, Index{1} << 28U);
    for (size_t i = 0; const Value& output : translate(test.with_inputs(0), builder, {})) {
        const Tensor& expected = test.outputs[i++].values;
        CHECK(Shape(output.extents()) == expected.shape);
        CHECK(output.type == expected.type);
        check_output(builder.constants.dense(output), expected);
    }
}

enum class Outcome : std::uint8_t { Unreadable, Refused, Constants, Network };

/// Throws for text and sequences, and for bfloat16, which the cases store as integers.
std::vector<onnx::Array> read_arrays(const Path& folder, const char* kind, const std::vector<onnx::Port>& ports) {
    std::vector<onnx::Array> arrays;
    for (const onnx::Port& port : ports) {
        arrays.push_back(onnx::read_array(folder / fmt::format("test_data_set_0/{}_{}.pb", kind, arrays.size())));
        if (arrays.back().values.type != port.type) fail("of another type");
    }
    return arrays;
}

/// Every way of running it that is not refused must give the published outputs.
Outcome run_case(const Path& folder, PublishedCase test) {
    try {
        test.inputs = read_arrays(folder, "input", test.graph.inputs);
        test.outputs = read_arrays(folder, "output", test.graph.outputs);
    } catch (const Error&) {
        return Outcome::Unreadable;
    }
    Outcome outcome = Outcome::Refused;
    std::string refusal;
    for (size_t count = 0; count <= test.inputs.size(); ++count) {
        INFO(folder.filename() << " with " << count << " inputs");
        try {
            count == 0 ? run_on_constants(test) : run_as_network(test, count);
            outcome = count == 0 ? Outcome::Constants : Outcome::Network;
        } catch (const Error& error) {
            refusal = error.what();
        }
    }
    if (outcome == Outcome::Refused) SUCCEED(folder.filename().string() + " is refused: " + refusal);
    return outcome;
}

}  // namespace

TEST_CASE("ONNX's cases for the supported operators pass, or are refused") {
    const Path root = LAMINA_ONNX_CASES;
    INFO("The cases come with Debian's libonnx-testdata, or conda-forge's onnx");
    REQUIRE(is_directory(root / "node"));

    std::map<Outcome, Index> counts;
    std::set<std::string_view> proven;
    std::set<std::string_view> met;
    const auto is_supported = [](const onnx::Node& node) { return translators().contains(node.type); };
    for (const char* suite : {"node", "pytorch-converted", "pytorch-operator"})
        for (const auto& entry : std::filesystem::directory_iterator(root / suite)) {
            onnx::Graph graph;
            try {
                graph = onnx::read_graph(entry.path() / "model.onnx");
            } catch (const Error&) {
                continue;  // Weights of a type that Lamina lacks.
            }
            if (!std::ranges::all_of(graph.nodes, is_supported)) continue;
            const Outcome outcome = run_case(entry.path(), {graph});
            ++counts[outcome];
            for (const onnx::Node& node : graph.nodes)
                (outcome <= Outcome::Refused ? met : proven).insert(translators().find(node.type)->first);
        }

    fmt::print(
        "Of ONNX's cases, {} pass as networks and {} on constants, {} are refused, and {} hold text, sequences or "
        "bfloat16\n",
        counts[Outcome::Network], counts[Outcome::Constants], counts[Outcome::Refused], counts[Outcome::Unreadable]);
    CHECK(counts[Outcome::Network] >= 490);
    // The published GRUs all reset before their product, and PyTorch's after it.
    for (const std::string_view type : met) CHECK((proven.contains(type) || type == "GRU"));
}

}  // namespace lamina::test
