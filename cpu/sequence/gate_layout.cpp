#include <lamina/cpu/sequence/gate_layout.h>
#include <lamina/cpu/sequence/loops.h>
#include <lamina/framework/core/parallel.h>

#include <algorithm>

namespace lamina::cpu {
namespace {

/// Calls `action(first column in the layout, first row in the parameter, real units)` for each vector of each gate.
template <class Action>
void for_each_gate_vector(const GateLayout& layout, Index cost, const Action& action) {
    parallel_for(layout.width / layout.lanes, layout.lanes * cost / 4, [&](Index begin, Index end) {
        for (Index i = begin; i < end; ++i) {
            const Index unit = i / layout.gates * layout.lanes;
            action(i * layout.lanes, i % layout.gates * layout.units + unit,
                   std::min(layout.lanes, layout.units - unit));
        }
    });
}

}  // namespace

GateLayout::GateLayout(const RecurrentOp& op, Format format)
    : format(format),
      lanes(sequence_loops().lanes),
      units(op.units()),
      features(op.input_shape().back()),
      gates(op.counts().gates),
      pitch(round_up(units, lanes)),
      width(gates * pitch) {}

void GateLayout::arrange(TensorRef parameter, Index columns, float* arranged) const {
    for_each_gate_vector(*this, columns, [&](Index place, Index row, Index count) {
        float* end = arranged + place * columns;
        if (parameter)
            end = std::copy_n(static_cast<const float*>(parameter->data) + row * columns, count * columns, end);
        std::fill(end, arranged + (place + lanes) * columns, 0);
    });
}

void GateLayout::restore(const float* sums, Index stride, Index columns, TensorRef gradient) const {
    for_each_gate_vector(*this, columns, [&](Index place, Index row, Index count) {
        pack_rows({sums + place, stride, true}, count, columns, Format::Fp32,
                  static_cast<float*>(gradient->data) + row * columns, columns);
    });
}

GateWeights::GateWeights(const RecurrentOp& op, Index direction, Format format, Pass pass)
    : op_(op), layout_(op, format), direction_(direction), is_forward_(pass == Pass::Forward) {}

Index GateWeights::packed_size(Index operands) const {
    return is_forward_ ? packed_words(operands, layout_.width, layout_.format)
                       : packed_words(layout_.width, operands, layout_.format);
}

Index GateWeights::size() const {
    return 2 * layout_.width + packed_size(layout_.features) + packed_size(layout_.units);
}

GateWeights::View GateWeights::view(const float* memory) const {
    const auto panels = [&](const float* start, Index operands) {
        return Panels{.data = start, .depth = words_in(is_forward_ ? operands : layout_.width, layout_.format)};
    };
    const float* const weights = memory + 2 * layout_.width;
    return {memory, memory + layout_.width, panels(weights, layout_.features),
            panels(weights + packed_size(layout_.features), layout_.units)};
}

void GateWeights::fill(float* memory, float* staging) const {
    using Parameter = RecurrentOp::Parameter;
    const auto pack_weight = [&](Parameter which, Index operands, Panels panels) {
        layout_.arrange(op_.parameter_of(direction_, which), operands, staging);
        const MatrixView matrix{staging, operands, is_forward_};
        const Index depth = is_forward_ ? operands : layout_.width;
        const Index columns = is_forward_ ? layout_.width : operands;
        parallel_for(divide_up(columns, panel_width()), depth * panel_width() / 4, [&](Index begin, Index end) {
            const Index first = begin * panel_width();
            pack(matrix.from(0, first), depth, std::min(end * panel_width(), columns) - first, layout_.format,
                 memory + (panels.from(first).data - memory));
        });
    };
    const View parts = view(memory);
    layout_.arrange(op_.parameter_of(direction_, Parameter::InputBias), 1, memory);
    layout_.arrange(op_.parameter_of(direction_, Parameter::StateBias), 1, memory + layout_.width);
    pack_weight(Parameter::InputWeight, layout_.features, parts.of_input);
    pack_weight(Parameter::StateWeight, layout_.units, parts.of_state);
}

}  // namespace lamina::cpu
