#pragma once

// How each operator is written in ONNX. A layer is exported operator by operator, so users' own layers come out too.

#include <lamina/serialization/onnx/export/builder.h>

#include <functional>
#include <typeindex>

namespace lamina {
class PointwiseOperator;
}

namespace lamina::onnx::exporting {

/// Where an operator goes, and what it reads there.
struct Site {
    GraphBuilder& graph;
    std::vector<Exported> inputs;
    const Operator* bias = nullptr;  ///< One that follows a product or a convolution, which then adds it.

    [[nodiscard]] const Exported& input() const { return inputs.front(); }

    /// The inputs' names, with samples of `rank` axes in an order that one of them has already. Returns that order too.
    [[nodiscard]] std::pair<GraphBuilder::Inputs, AxisOrder> in_one_order(size_t rank) const;
};

/// The result, and then the further outputs that other layers may read.
using Results = std::vector<Exported>;

class Exporters {
public:
    static const Exporters& builtin();

    /// For exactly that class: one derived from it may compute something else.
    template <class Op, class Exporter>
    void add(Exporter exporter) {
        by_class_[typeid(Op)] = [=](const Operator& op, const Site& site) {
            return Results{exporter(static_cast<const Op&>(op), site)};
        };
    }

    /// Throws if ONNX cannot express it.
    [[nodiscard]] Results write(const Operator& op, const Site& site) const;

private:
    std::map<std::type_index, std::function<Results(const Operator&, const Site&)>> by_class_;
};

void add_elementwise_exporters(Exporters& exporters);
void add_normalizing_exporters(Exporters& exporters);
void add_linear_exporters(Exporters& exporters);
void add_pooling_exporters(Exporters& exporters);
void add_rearranging_exporters(Exporters& exporters);
void add_sequence_exporters(Exporters& exporters);

/// A node for each operation in its value.
Exported export_formula(const PointwiseOperator& op, const Site& site);

}  // namespace lamina::onnx::exporting
