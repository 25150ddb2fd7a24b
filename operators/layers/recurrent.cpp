#include <lamina/operators/elementwise/dropout_op.h>
#include <lamina/operators/layers/recurrent.h>
#include <lamina/operators/recurrent/recurrent_op.h>
#include <lamina/operators/recurrent/sequence_lengths.h>

namespace lamina {
namespace {

using Cell = RecurrentOp::Cell;

constexpr Range layer_counts{.low = 1, .high = 32};

template <class Stack>
void stack_fields(Fields& fields, Stack& stack) {
    fields.required("units", stack.units, positive_count);
    fields.optional("layers", stack.layers, layer_counts);
    fields.optional("bidirectional", stack.bidirectional);
    fields.optional("return_sequences", stack.return_sequences);
    fields.optional("dropout", stack.dropout, fraction);
    fields.optional("bias", stack.bias);
}

template <class Stack>
void host_stack(Layer& layer, const Stack& stack, Cell cell) {
    check_sequence_inputs(layer.input_shapes());
    if (stack.dropout > 0 && stack.layers == 1)
        fail(R"(its "dropout" acts between stacked layers, and it has one; add a dropout layer after it instead)");

    std::vector<size_t> slots{0, 1};
    slots.resize(layer.input_shapes().size());
    for (Index level = 0; level < stack.layers; ++level) {
        const bool is_last = level + 1 == stack.layers;
        layer.host_on(slots, std::make_unique<RecurrentOp>(
                                 RecurrentOp::Settings{.cell = cell,
                                                       .units = stack.units,
                                                       .bias = stack.bias,
                                                       .bidirectional = stack.bidirectional,
                                                       .return_sequences = stack.return_sequences || !is_last,
                                                       .level = level}));
        if (!is_last && stack.dropout > 0) layer.host<DropoutOp>(stack.dropout);
        slots.front() = layer.last_slot();
    }
}

}  // namespace

void Rnn::fields(Fields& fields) {
    stack_fields(fields, *this);
    fields.choice("nonlinearity", nonlinearity, {"tanh", "relu"});
}

void Rnn::build(Layer& layer) const {
    host_stack(layer, *this, nonlinearity == Nonlinearity::Tanh ? Cell::Tanh : Cell::Relu);
}

void Lstm::fields(Fields& fields) { stack_fields(fields, *this); }

void Lstm::build(Layer& layer) const { host_stack(layer, *this, Cell::Lstm); }

void Gru::fields(Fields& fields) { stack_fields(fields, *this); }

void Gru::build(Layer& layer) const { host_stack(layer, *this, Cell::Gru); }

void register_recurrent_layers() {
    register_layer<Rnn>();
    register_layer<Lstm>();
    register_layer<Gru>();
}

}  // namespace lamina
