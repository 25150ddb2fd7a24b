#include <lamina/framework/core/fail.h>
#include <lamina/framework/operator/pointwise_operator.h>
#include <lamina/serialization/onnx/export/exporters.h>

namespace lamina::onnx::exporting {

std::pair<GraphBuilder::Inputs, AxisOrder> Site::in_one_order(size_t rank) const {
    // What comes from a convolution mostly goes on to another.
    AxisOrder order = channels_last(rank);
    for (const Exported& input : inputs)
        if (input.order.size() == rank && order == channels_last(rank)) order = input.order;
    GraphBuilder::Inputs names;
    for (const Exported& input : inputs) names.push_back(graph.in_order(input, order));
    return {names, order};
}

const Exporters& Exporters::builtin() {
    static const Exporters all = [] {
        Exporters exporters;
        for (const auto add : {add_elementwise_exporters, add_normalizing_exporters, add_linear_exporters,
                               add_pooling_exporters, add_rearranging_exporters, add_sequence_exporters})
            add(exporters);
        return exporters;
    }();
    return all;
}

Results Exporters::write(const Operator& op, const Site& site) const {
    if (const auto found = by_class_.find(typeid(op)); found != by_class_.end()) return found->second(op, site);
    if (const auto* pointwise = dynamic_cast<const PointwiseOperator*>(&op)) return {export_formula(*pointwise, site)};
    fail("its operator '{}' has no counterpart", op.type());
}

}  // namespace lamina::onnx::exporting
