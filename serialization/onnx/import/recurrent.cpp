// LSTM, GRU and RNN.

#include <lamina/operators/layers/recurrent.h>
#include <lamina/serialization/onnx/import/call.h>

#include <algorithm>

namespace lamina::onnx::importing {
namespace {

class Recurrence {
public:
    /// For each of PyTorch's gates, `gates` has its place among ONNX's. `functions` are the activations of a direction.
    Recurrence(Call& call, Integers gates, const std::vector<std::string>& functions)
        : call_(call),
          builder_(call.builder),
          gates_(std::move(gates)),
          directions_(call.get<std::string>("direction", "forward") == "forward" ? 1 : 2),
          has_batch_first_(call.flag("layout")) {
        require_rank(call.real(0), 3, 3);
        require_rank(call.constant(2), 3, 3);
        units_ = call.input(2).extent(2);
        const auto given = call.get<std::vector<std::string>>("activations", functions);
        for (size_t i = 0; i < given.size(); ++i)
            if (given[i] != functions[i % functions.size()]) fail("these activations are not supported");
        for (const size_t state : {5U, 6U})
            if (call.has(state) && !(call.input(state).is_constant() &&
                                     call.constants.all_of(call.input(state), [](double x) { return x == 0; })))
                fail("an initial state other than zeros is not supported");
        if (call.has(7)) fail("peepholes are not supported");
    }

    /// Every step's state, and the final one.
    template <class Settings>
    Values translate(Settings settings = {}) {
        settings.units = units_;
        settings.bidirectional = directions_ == 2;
        settings.bias = call_.has(3);
        const std::vector<Reading> sequences = inputs();
        const Weights all = weights();
        settings.return_sequences = true;
        const size_t states = builder_.add(settings, sequences, all);
        settings.return_sequences = false;
        const size_t last = builder_.add(settings, sequences, all);
        builder_.draft.layers[states].twin = last;
        builder_.draft.layers[last].twin = states;

        const Value y = builder_.value_of({states, {sequences.front().shape[0], directions_, units_}});
        const Value y_h = builder_.value_of({last, {directions_, units_}});
        return {(has_batch_first_ ? y : y.transposed({1, 2, 0, 3})).typed_like(call_.input()),
                (has_batch_first_ ? y_h : y_h.transposed({1, 0, 2})).typed_like(call_.input())};
    }

private:
    std::vector<Reading> inputs() {
        const Reading x = builder_.read(has_batch_first_ ? call_.input() : call_.input().transposed({1, 0, 2}));
        if (!call_.has(4)) return {x};
        const Value& lengths = call_.input(4);
        const auto is_whole = [&](double length) { return length == static_cast<double>(x.shape[0]); };
        if (lengths.is_constant() && call_.constants.all_of(lengths, is_whole)) return {x};
        const std::string source = lengths.is_constant() ? "" : builder_.source_of(lengths).type;
        if (source != "input" && source != "lengths") fail("lengths are supported only as an input of the model");
        return {x, builder_.read(lengths)};
    }

    /// From the input shaped [directions, parts * gates * units, columns...].
    Value rows_of(size_t input, Index direction, Index part, Index parts, const Integers& columns) {
        const Index gates = std::ssize(gates_);
        Integers extents = columns;
        extents.insert(extents.begin(), {directions_, parts * gates * units_});
        if (call_.constant(input).extents() != extents)
            fail("its input {} is shaped {} instead of {}", input, printed(call_.input(input).extents()),
                 printed(extents));
        const Value blocks =
            builder_.reshape(call_.input(input), {directions_ * parts * gates, units_, product(columns)});
        Integers indices = gates_;
        for (Index& index : indices) index += (direction * parts + part) * gates;
        extents.erase(extents.begin());
        extents.front() = gates * units_;
        return builder_.reshape(pick(builder_, blocks, 0, indices), extents);
    }

    Weights weights() {
        Weights all;
        for (Index direction = 0; direction < directions_; ++direction) {
            const std::string suffix = direction == 0 ? "_l0" : "_l0_reverse";
            all["weight_ih" + suffix] = rows_of(1, direction, 0, 1, {call_.input().extent(2)});
            all["weight_hh" + suffix] = rows_of(2, direction, 0, 1, {units_});
            if (!call_.has(3)) continue;
            all["bias_ih" + suffix] = rows_of(3, direction, 0, 2, {});
            all["bias_hh" + suffix] = rows_of(3, direction, 1, 2, {});
        }
        return all;
    }

    Call& call_;
    Builder& builder_;
    Integers gates_;
    Index directions_;
    bool has_batch_first_;
    Index units_ = 0;
};

Values translate_lstm(Call& call) {
    return Recurrence(call, {0, 2, 3, 1}, {"Sigmoid", "Tanh", "Tanh"}).translate<Lstm>();
}

Values translate_gru(Call& call) {
    if (!call.flag("linear_before_reset")) fail("the attribute linear_before_reset = 0 is not supported, only 1");
    return Recurrence(call, {1, 0, 2}, {"Sigmoid", "Tanh"}).translate<Gru>();
}

Values translate_rnn(Call& call) {
    const bool rectifies =
        std::ranges::count(call.get<std::vector<std::string>>("activations", std::vector<std::string>()), "Relu") > 0;
    return Recurrence(call, {0}, {rectifies ? "Relu" : "Tanh"})
        .translate(Rnn{.nonlinearity = rectifies ? Rnn::Nonlinearity::Relu : Rnn::Nonlinearity::Tanh});
}

}  // namespace

void add_recurrent_translators(Translators& translators) {
    translators["LSTM"] = {"direction=forward|bidirectional hidden_size layout activations=Sigmoid|Tanh input_forget=0",
                           translate_lstm};
    translators["GRU"] = {
        "direction=forward|bidirectional hidden_size layout activations=Sigmoid|Tanh linear_before_reset=1",
        translate_gru};
    translators["RNN"] = {"direction=forward|bidirectional hidden_size layout activations=Tanh|Relu", translate_rnn};
}

}  // namespace lamina::onnx::importing
