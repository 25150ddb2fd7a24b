#include <lamina/cuda/kernels/dense_layers.h>
#include <lamina/framework/operator/pointwise_operator.h>

#include <algorithm>

namespace lamina::cuda {

bool DenseFormulas::is_self_contained(TensorRef other) const {
    const auto is_at_hand = [&](size_t i) {
        const TensorRef tensor = program.instructions[i].tensor;
        return tensor == layout.given || tensor == other;
    };
    return std::ranges::all_of(program.find(Operation::Element), is_at_hand) &&
           std::ranges::count_if(program.stores, &SweepProgram::Store::per_element) == 1;
}

Index channel_bytes(const DenseFormulas& formulas) {
    const SweepProgram& program = formulas.program;
    const Index values =
        std::ranges::count(program.instructions, SweepProgram::Stage::Before, &SweepProgram::Instruction::stage);
    return round_up(4 * values + 1, 8) + 8 * std::ssize(program.find(Operation::Random));
}

bool is_elementwise(const Node& node) {
    return is<PointwiseOperator>(node) && !node.as<PointwiseOperator>().measures() && node.outputs.size() == 1;
}

Nodes take_while(Nodes& nodes, bool (*belongs)(const Node&)) {
    const Nodes taken(nodes.begin(), std::ranges::find_if_not(nodes, belongs));
    nodes = nodes.subspan(taken.size());
    return taken;
}

std::string types_of(Nodes nodes) {
    std::string text;
    for (const Node& node : nodes) text.append(text.empty() ? "" : " + ").append(node.op->type());
    return text;
}

}  // namespace lamina::cuda
