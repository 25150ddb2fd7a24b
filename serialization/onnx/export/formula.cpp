#include <lamina/framework/core/fail.h>
#include <lamina/framework/operator/pointwise_operator.h>
#include <lamina/serialization/onnx/export/exporters.h>

namespace lamina::onnx::exporting {
namespace {

class FormulaWriter {
public:
    FormulaWriter(const PointwiseOperator& op, const Site& site) : op_(op), graph_(site.graph) {
        std::tie(inputs_, like_.order) = site.in_one_order(site.input().shape.rank());
        like_.shape = site.input().shape;
    }

    Exported write() {
        // The formula reads stand-ins, which are told apart by their addresses.
        const std::vector<TensorView> stand_ins(inputs_.size() + op_.output_specs().size(),
                                                {.shape = op_.input_shape().batched(1)});
        std::vector<TensorRef> tensors;
        tensors.reserve(stand_ins.size());
        for (const TensorView& stand_in : stand_ins) tensors.push_back(&stand_in);
        for (size_t i = 0; i < inputs_.size(); ++i) elements_[tensors[i]] = inputs_[i];
        const Operands x = op_.operands(std::span(tensors).first(inputs_.size()),
                                        std::span(tensors).subspan(inputs_.size()), nullptr, 0, false);

        const Symbol value = op_.value(x);
        const std::string name = name_of(value);
        return like_.as(reads_input_ ? name : graph_.add("Expand", {name, graph_.add("Shape", {inputs_.front()})}));
    }

private:
    std::string name_of(const Symbol& symbol) {
        std::string& name = names_[&symbol.term()];
        if (name.empty()) name = node_for(symbol.term());
        return name;
    }

    std::string node_for(const Symbol::Term& term) {
        static const std::map<Operation, const char*> node_types{
            {Operation::Add, "Add"},    {Operation::Subtract, "Sub"}, {Operation::Multiply, "Mul"},
            {Operation::Divide, "Div"}, {Operation::Negate, "Neg"},   {Operation::Abs, "Abs"},
            {Operation::Sqrt, "Sqrt"},  {Operation::Exp, "Exp"},      {Operation::Log, "Log"},
            {Operation::Tanh, "Tanh"},  {Operation::Erf, "Erf"}};
        GraphBuilder::Inputs x;
        for (const Symbol& operand : term.operands) x.push_back(name_of(operand));
        if (node_types.contains(term.operation)) return graph_.add(node_types.at(term.operation), x);
        switch (term.operation) {
            case Operation::Constant: return graph_.number(term.constant);
            case Operation::Scalar: return graph_.number(stored(term).to_vector<double>().front());
            case Operation::Channel: return channel_tensor(term);
            case Operation::Expm1: return graph_.add("Sub", {graph_.add("Exp", x), graph_.number(1)});
            case Operation::Log1p: return graph_.add("Log", {graph_.add("Add", {x[0], graph_.number(1)})});
            case Operation::IfLess: return graph_.add("Where", {graph_.add("Less", {x[0], x[1]}), x[2], x[3]});
            case Operation::IfLessOrEqual:
                return graph_.add("Where", {graph_.add("LessOrEqual", {x[0], x[1]}), x[2], x[3]});
            case Operation::Element:
                if (!elements_.contains(term.tensor)) refuse();
                reads_input_ = true;
                return elements_[term.tensor];
            default: refuse();
        }
    }

    [[nodiscard]] const TensorView& stored(const Symbol::Term& term) const {
        if (term.tensor->data == nullptr) refuse();
        return *term.tensor;
    }

    /// Slopes for a whole sample, or one for all, have a shape that says so.
    [[nodiscard]] Tensor channel_values(const Symbol::Term& term) const {
        const TensorView& values = stored(term);
        if (values.shape == like_.shape && values.size() == op_.input_shape().back()) return borrowed(values);
        return borrowed(
            values.reshaped({values.size()}).slice(static_cast<Index>(term.constant), op_.input_shape().back()));
    }

    std::string channel_tensor(const Symbol::Term& term) {
        const Tensor values = like_.arranged(channel_values(term));
        for (size_t position = 0; const TensorSpec& spec : op_.parameter_specs())
            if (&parameter_of(op_, position++) == term.tensor) return graph_.weight(values, spec.name);
        return graph_.constant(values);
    }

    [[noreturn]] void refuse() const {
        fail("the formula of '{}' needs random numbers or other samples, even in inference", op_.type());
    }

    const PointwiseOperator& op_;
    GraphBuilder& graph_;
    GraphBuilder::Inputs inputs_;
    Exported like_{};
    std::map<TensorRef, std::string> elements_;
    std::map<const Symbol::Term*, std::string> names_;
    bool reads_input_ = false;
};

}  // namespace

Exported export_formula(const PointwiseOperator& op, const Site& site) { return FormulaWriter(op, site).write(); }

}  // namespace lamina::onnx::exporting
