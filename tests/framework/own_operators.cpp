#include <lamina/framework/workspace/predictor.h>
#include <lamina/operators/rearrangement/concat_op.h>

#include "support/catch.h"

#include <algorithm>
#include <array>

namespace lamina::test {
namespace {

/// Gives the batch's values in reverse order.
class ReversingOp final : public Operator {
public:
    [[nodiscard]] std::string_view type() const override { return "reversing"; }

    void forward_propagate(ForwardPropagation& forward, size_t layer, bool /*is_training*/) const override {
        reverse(*get_inputs(forward, layer).front(), get_output(forward, layer));
    }

    void back_propagate(ForwardPropagation& /*forward*/, BackPropagation& backward, size_t layer) const override {
        reverse(get_output_delta(backward, layer), get_input_delta(backward, layer));
    }

protected:
    void configure() override {}

private:
    static void reverse(const TensorView& source, const TensorView& result) {
        std::ranges::reverse_copy(source.values<float>(), result.values<float>().begin());
    }
};

/// Hosts one operator, on those slots.
template <class Op>
struct Hosting {
    std::vector<size_t> slots;

    static constexpr auto type = "hosting";
    static void fields(Fields& /*fields*/) {}
    void build(Layer& layer) const { layer.host_on(slots, std::make_unique<Op>()); }
};

/// What the operator makes of a layer's inputs {1, 2} and {3, 4}, read in the other order.
template <class Op>
std::vector<float> on_swapped_inputs() {
    Graph graph;
    graph.add(Hosting<Op>{{1, 0}}, {graph.input("a", {2}), graph.input("b", {2})});
    const Network network(graph, {.device = Device::Cpu});
    const Tensor values = Tensor::from({2, 2}, std::vector<float>{1, 2, 3, 4});
    ForwardPropagation forward(network);
    forward.propagate(std::array{values.slice(0, 1), values.slice(1, 1)});
    return forward.output().to_vector<float>();
}

}  // namespace

TEST_CASE("A Predictor leaves a batch whole for an operator that may mix its samples") {
    const Network network({1}, {Hosting<ReversingOp>{{0}}}, {.device = Device::Cpu});
    const std::vector<float> x = Tensor::random({27}, 1).to_vector<float>();
    std::vector<float> y(x.size());
    Predictor(network).predict(x, y);
    CHECK(y == std::vector(x.rbegin(), x.rend()));
}

TEST_CASE("An operator on slots that are not consecutive never reads others") {
    CHECK(on_swapped_inputs<ConcatOp>() == std::vector<float>{3, 4, 1, 2});
    CHECK_THROWS_WITH(on_swapped_inputs<ReversingOp>(), mentions("use get_input"));
}

}  // namespace lamina::test
