#pragma once

// Each of these reads a sequence shaped [steps, features] and, as a second input if sequences differ, its length.

#include <lamina/framework/network/layer.h>

#include <string>

namespace lamina {

struct Rnn {
    enum class Nonlinearity : std::uint8_t { Tanh, Relu };

    Index units = 0;
    Index layers = 1;
    bool bidirectional = false;
    bool return_sequences = false;  ///< Every step's state, instead of the final one.
    double dropout = 0;             ///< Between the stacked layers.
    bool bias = true;
    Nonlinearity nonlinearity = Nonlinearity::Tanh;
    std::string activation{};

    static constexpr auto type = "rnn";
    void fields(Fields& fields);
    void build(Layer& layer) const;
};

struct Lstm {
    Index units = 0;
    Index layers = 1;
    bool bidirectional = false;
    bool return_sequences = false;
    double dropout = 0;
    bool bias = true;
    std::string activation{};

    static constexpr auto type = "lstm";
    void fields(Fields& fields);
    void build(Layer& layer) const;
};

struct Gru {
    Index units = 0;
    Index layers = 1;
    bool bidirectional = false;
    bool return_sequences = false;
    double dropout = 0;
    bool bias = true;
    std::string activation{};

    static constexpr auto type = "gru";
    void fields(Fields& fields);
    void build(Layer& layer) const;
};

void register_recurrent_layers();

}  // namespace lamina
