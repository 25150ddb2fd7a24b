#pragma once

#include <lamina/framework/formula/sweep.h>

#include <vector>

namespace lamina {

/// A sweep as devices take it: a list of instructions, each after its operands, with nothing computed twice.
struct SweepProgram {
    enum class Stage : std::uint8_t {
        Before,   ///< Once for each channel, before the elements.
        Element,  ///< For each element.
        After,    ///< Once for each channel, when the sums are known.
    };

    struct Instruction {
        Operation operation = Operation::Constant;
        std::vector<size_t> operands{};
        double constant = 0;
        TensorRef tensor = nullptr;
        Index first = 0;  ///< As in the term.
        Stage stage = Stage::Before;

        /// Where a Channel or Scalar starts in its tensor; a Random's label.
        [[nodiscard]] Index offset() const { return tensor ? static_cast<Index>(constant) : 0; }

        bool operator==(const Instruction&) const = default;
    };

    struct Store {
        Sweep::Store::Kind kind;
        TensorRef tensor;
        size_t value;

        [[nodiscard]] bool per_element() const { return kind == Sweep::Store::Kind::Elements; }
    };

    explicit SweepProgram(const Sweep& sweep);

    /// The instructions that do `operation`.
    [[nodiscard]] std::vector<size_t> find(Operation operation) const;

    /// On a GPU, a tensor of bytes can hold one bit for each element: 4 or 8 to a byte, as its size says.
    [[nodiscard]] bool is_mask(TensorRef tensor) const;

    /// Whether anything is written after the elements.
    [[nodiscard]] bool has_ending() const;

    Index size;
    Index channels;  ///< 1 when no formula tells channels apart.
    std::vector<Instruction> instructions;
    std::vector<Store> stores;
    std::vector<Sweep::Increment> increments;
};

}  // namespace lamina
