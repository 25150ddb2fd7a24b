#pragma once

#include <lamina/framework/formula/symbol.h>

#include <vector>

namespace lamina {

/// One pass over tensors of one size, seen as rows of `channels` values. It evaluates formulas for each element, and
/// once that is done, formulas for each channel, which may use sums. Everything is read before it is written.
struct Sweep {
    struct Store {
        enum class Kind : std::uint8_t { Elements, Channels, Total };
        Kind kind;
        TensorRef tensor;
        Symbol value;
    };

    struct Increment {
        TensorRef counter;
        Index amount;
    };

    Index size = 0;
    Index channels = 1;
    std::vector<Store> stores{};
    std::vector<Increment> increments{};

    static Sweep over(const TensorView& tensor) { return {.size = tensor.size(), .channels = tensor.columns()}; }

    void store(TensorRef tensor, const Symbol& value) { stores.push_back({Store::Kind::Elements, tensor, value}); }

    void store_channels(TensorRef tensor, const Symbol& value) {
        stores.push_back({Store::Kind::Channels, tensor, value});
    }

    /// Adds to a running total, in fp64 for each channel.
    void accumulate(TensorRef total, const Symbol& value) { stores.push_back({Store::Kind::Total, total, value}); }

    /// Adds to one Int64, at the end.
    void increment(TensorRef counter, Index amount) { increments.push_back({counter, amount}); }

    [[nodiscard]] bool empty() const { return stores.empty() && increments.empty(); }
};

}  // namespace lamina
