#include <lamina/cpu/floats.h>
#include <lamina/cpu/sequence/gate_layout.h>
#include <lamina/framework/core/parallel.h>

#include <algorithm>

namespace lamina::cpu {

GateLayout::GateLayout(const RecurrentOp& op, Format format)
    : format(format),
      lanes(vector_lanes()),
      units(op.units()),
      features(op.input_shape().back()),
      gates(op.counts().gates),
      pitch(round_up(units, lanes)),
      width(gates * pitch) {}

GateLayout::Place GateLayout::place_of(Index column) const {
    const Index unit = column / lanes / gates * lanes;
    return {column / lanes % gates * units + unit, std::min(lanes, units - unit)};
}

void GateLayout::arrange(TensorRef parameter, Index first, Index end, float* arranged) const {
    const Index length = parameter ? parameter->size() / (gates * units) : 1;
    for (Index column = first; column < end; column += lanes, arranged += lanes * length) {
        const auto [row, count] = place_of(column);
        const Index copied = parameter ? count * length : 0;
        if (parameter) std::copy_n(floats_of(parameter) + row * length, copied, arranged);
        std::fill(arranged + copied, arranged + lanes * length, 0);
    }
}

void GateLayout::restore(const float* sums, Index stride, Index columns, TensorRef gradient) const {
    parallel_for(width / lanes, lanes * columns / 4, [&](Index begin, Index end) {
        for (Index column = begin * lanes; column < end * lanes; column += lanes) {
            const auto [row, count] = place_of(column);
            pack_rows({sums + column, stride, true}, count, columns, Format::Fp32, floats_of(gradient) + row * columns,
                      columns);
        }
    });
}

GateWeights::GateWeights(const RecurrentOp& op, Index direction, Format format, Pass pass)
    : op_(op),
      layout_(op, format),
      direction_(direction),
      is_forward_(pass == Pass::Forward),
      has_input_(pass != Pass::BackwardWithoutInput) {}

Index GateWeights::staging_size() const {
    return is_forward_ ? layout_.width * std::max(layout_.units, layout_.features) : 0;
}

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

// A thread uses the same part of `staging` for each of its panels, so that stays in its cache.
void GateWeights::pack_transposed(TensorRef weight, float* packed, float* staging) const {
    const Index panel = panel_width();
    const Index depth = weight->columns();
    parallel_for(divide_up(layout_.width, panel), depth * panel / 4, [&](Index begin, Index end) {
        float* const rows = staging + begin * panel * depth;
        for (Index first = begin * panel; first < end * panel; first += panel) {
            const Index count = std::min(panel, layout_.width - first);
            layout_.arrange(weight, first, first + count, rows);
            pack({rows, depth, true}, depth, count, layout_.format, packed + first * words_in(depth, layout_.format));
        }
    });
}

void GateWeights::pack_upright(TensorRef weight, float* packed) const {
    const Index panel = panel_width();
    const MatrixView matrix{floats_of(weight), weight->columns()};
    const auto words = [&](Index depth, Index columns) { return packed_words(depth, columns, layout_.format); };
    parallel_for(divide_up(matrix.stride, panel), layout_.width * panel / 4, [&](Index begin, Index end) {
        for (Index k = 0; k < layout_.width; k += layout_.lanes) {
            const auto [row, count] = layout_.place_of(k);
            for (Index first = begin * panel; first < end * panel; first += panel) {
                const Index columns = std::min(panel, matrix.stride - first);
                float* const piece = packed + words(layout_.width, first) + words(k, columns);
                pack(matrix.from(row, first), count, columns, layout_.format, piece);
                if (count < layout_.lanes)
                    std::fill(piece + words(count, columns), piece + words(layout_.lanes, columns), 0);
            }
        }
    });
}

void GateWeights::fill(float* memory, float* staging) const {
    using Parameter = RecurrentOp::Parameter;
    const auto parameter = [&](Parameter which) { return op_.parameter_of(direction_, which); };
    const auto pack_weight = [&](Parameter which, float* packed) {
        is_forward_ ? pack_transposed(parameter(which), packed, staging) : pack_upright(parameter(which), packed);
    };
    layout_.arrange(parameter(Parameter::InputBias), 0, layout_.width, memory);
    layout_.arrange(parameter(Parameter::StateBias), 0, layout_.width, memory + layout_.width);
    float* const weights = memory + 2 * layout_.width;
    if (has_input_) pack_weight(Parameter::InputWeight, weights);
    pack_weight(Parameter::StateWeight, weights + packed_size(layout_.features));
}

}  // namespace lamina::cpu
